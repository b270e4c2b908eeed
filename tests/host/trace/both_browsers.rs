//! The same steps in Chromium and in Firefox.

use burrow_tests::Run;

use crate::{Traced, chromium::Chromium, firefox::Firefox, page::assert_has, scenario, tab::Tab};

/// Every goroutine in the row of a P.
fn row(page: &mut dyn Tab, p: usize) -> Vec<String> {
    let chips =
        ["running", "next", "queue"].into_iter().flat_map(|column| page.cell(p + 1, column));
    chips.map(|chip| chip.split(' ').next().unwrap().into()).collect()
}

fn steals_move_their_goroutines(page: &mut dyn Tab) {
    let mut largest = 0;
    for _ in 0..6 {
        page.eval("document.getElementById('next-steal').click()");
        let sentence = page.sentence();
        let words: Vec<_> = sentence.split([' ', ':']).collect();
        let [thief, victim] = [words[0], words[5]].map(|p| p[1..].parse().unwrap());
        let named = page.texts("#sentence .chip");
        assert_eq!(named.len().to_string(), words[2], "{sentence}");
        largest = largest.max(named.len());
        let mut is_with = |key, p| {
            page.press(key);
            let row = row(page, p);
            named
                .iter()
                .map(|it| row.contains(&it.split(' ').next().unwrap().into()))
                .collect::<Vec<_>>()
        };
        let seen = [("ArrowLeft", victim), ("x", thief), ("ArrowRight", thief), ("x", victim)]
            .map(|(key, p)| is_with(key, p));
        assert_eq!(seen, [true, false, true, false].map(|it| vec![it; named.len()]), "{sentence}");
    }
    assert!(largest > 1);
}

#[test]
fn steals_and_endings() {
    let mut firefox = Firefox::start();
    let mut in_both = |run: Run, steps: &dyn Fn(&mut dyn Tab)| {
        let traced = Traced::new(run, "out.html");
        steps(&mut Chromium::open(&traced.path));
        firefox.open(&traced.path);
        steps(&mut firefox);
    };
    in_both(scenario("few").cpus(3).seed(1), &steals_move_their_goroutines);

    let source = include_str!("../../guest/trace.rs");
    let at = |text| {
        format!("trace.rs:{}.", source.lines().position(|it| it.contains(text)).unwrap() + 1)
    };
    for (run, cause, culprit) in [
        (
            scenario("crash"),
            "ends: panic: planted.",
            format!("culprit at tests/guest/{}", at("planted")),
        ),
        (
            scenario("stuck"),
            "deadlock!",
            format!("G1 main at tests/guest/{}", at("JoinHandle::join")),
        ),
        (
            scenario("hang").timeout(3),
            "it has timed out",
            "culprit at tests/guest/trace.rs:".into(),
        ),
        (scenario("names"), "The program ends.", String::new()),
    ] {
        in_both(run.cpus(2).seed(1), &|page| {
            page.press("End");
            assert_has(page.sentence(), cause);
            assert_has(page.sentence(), &culprit);
        });
    }
}
