//! Short names for functions.

/// Leaves generic arguments out of a demangled name, and writes `<Type>::f` as `Type::f`.
pub fn shorten(name: &str) -> String {
    let mut short = String::new();
    // How deep we are inside generic arguments.
    let mut depth = 0_usize;
    let mut previous = ' ';
    for character in name.chars() {
        let follows_path = previous.is_alphanumeric() || "_:}".contains(previous);
        match character {
            '<' if depth > 0 || follows_path => {
                short.truncate(short.trim_end_matches(':').len());
                depth += 1;
            }
            '>' if depth > 0 && previous != '-' => depth -= 1,
            _ if depth == 0 => short.push(character),
            _ => {}
        }
        previous = character;
    }
    match short.strip_prefix('<').and_then(|rest| rest.split_once('>')) {
        Some((owner, rest)) if !owner.contains([' ', '<']) => format!("{owner}{rest}"),
        _ => short,
    }
}

#[test]
fn generic_arguments_go_and_traits_stay() {
    for (name, short) in [
        ("main::main::{closure#0}", "main::main::{closure#0}"),
        ("a::f::<fn(u8) -> b::C<u8>>::{closure#1}", "a::f::{closure#1}"),
        ("<a::Mutex<b::Vec<u8>>>::lock", "a::Mutex::lock"),
        ("<a::B<u8> as c::D<u8>>::e::<u8>", "<a::B as c::D>::e"),
    ] {
        assert_eq!(shorten(name), short);
    }
}
