//! The order in which a thief visits its victims. Go: `randomOrder`.

/// Each number below `count` once, from a random start and by a random stride. That needs no
/// memory: a stride that shares no factor with `count` reaches every number before it repeats.
pub fn shuffled(
    count: usize,
    mut random_below: impl FnMut(usize) -> usize,
) -> impl Iterator<Item = usize> {
    let start = random_below(count);
    let stride = (random_below(count) + 1..).find(|&stride| gcd(stride, count) == 1).unwrap_or(1);
    (0..count).map(move |step| (start + step * stride) % count)
}

fn gcd(a: usize, b: usize) -> usize {
    if b == 0 { a } else { gcd(b, a % b) }
}
