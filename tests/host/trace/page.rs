//! The page, used as a person would use it: by keys and pointer, and judged by what it shows.

use burrow_tests::example;

use crate::{FILLED, Traced, scenario};
use crate::{chromium::Chromium, tab::Tab};

/// Where things are drawn, in pixels from the canvas's top left corner.
const FIRST_THREAD_WORK: f64 = 79.0;
const FIRST_PROC_MARKS: f64 = 97.0;
const FIRST_PROC_WORK: f64 = 115.0;

fn open(run: burrow_tests::Run) -> Chromium {
    let traced = Traced::new(run, "out.html");
    traced.outcome.succeeds();
    Chromium::open(&traced.path)
}

impl Chromium {
    fn position(&mut self) -> u64 {
        let position = self.eval("document.getElementById('position').valueAsNumber");
        position.as_u64().unwrap()
    }

    fn lengths(&mut self) -> Vec<String> {
        self.texts("#rows .length")
    }

    fn on_canvas(&mut self, x: f64, y: f64) -> (f64, f64) {
        let [left, top, ..] = self.bounds("#canvas");
        (left + x, top + y)
    }

    fn tooltip_at(&mut self, x: f64, y: f64) -> String {
        let point = self.on_canvas(x, y);
        self.hover(point);
        self.text("#tooltip p:first-child")
    }

    fn pixel(&mut self, x: f64, y: f64) -> [u8; 4] {
        let pixel = self.eval(&format!(
            "[...document.getElementById('canvas').getContext('2d').getImageData({x}, {y}, 1, 1).data]"
        ));
        serde_json::from_value(pixel).unwrap()
    }

    /// Where the line of the current event crosses the axis.
    fn cursor_x(&mut self) -> f64 {
        let x = self.eval(
            "{ const canvas = document.getElementById('canvas');
               const row = canvas.getContext('2d').getImageData(0, 20, canvas.width, 1).data;
               return new Uint32Array(row.buffer).indexOf(0xffc55724) + 3; }",
        );
        x.as_f64().unwrap()
    }
}

fn goroutines(ids: impl IntoIterator<Item = u32>) -> Vec<String> {
    ids.into_iter().map(|id| format!("G{id}")).collect()
}

#[track_caller]
pub fn assert_has(text: String, part: &str) {
    assert!(text.contains(part), "{part:?} is not in {text:?}");
}

#[test]
fn stepping_shows_each_queue_and_says_what_happened() {
    let mut page = open(scenario("queues").cpus(1).seed(1));
    assert_has(page.text("#summary"), "301 goroutines");
    assert_eq!(page.sentence(), "The runtime creates G1 main.");

    page.enter("#wanted", "g3");
    assert_eq!(page.sentence(), "G1 main creates G3 item.");
    assert_has(page.text("#reason"), "tests/guest/trace.rs:");
    assert_eq!(page.cell(1, "running"), ["G1 main"]);
    assert_eq!(page.cell(1, "next"), ["G2"]);
    page.press("ArrowRight");
    assert_eq!(page.sentence(), "G3 item takes P0's runnext, which G2 item must leave.");
    assert_eq!(page.cell(1, "next"), ["G3"]);
    page.click("[data-key=ArrowRight]");
    assert_eq!(page.sentence(), "G2 item moves from P0's runnext to the tail of P0's queue.");
    assert_eq!(page.cell(1, "next"), ["G3"]);
    assert_eq!(page.cell(1, "queue"), ["G2"]);
    page.press("ArrowLeft");
    page.press("ArrowLeft");
    assert_eq!(page.cell(1, "next"), ["G2"]);
    assert_eq!(page.lengths(), ["0", "0"]);

    // Go's rule: the older half of the ring goes to the global queue, and then the newcomer.
    page.click("#next-overflow");
    assert_has(page.sentence(), "P0's queue is full, so 129 goroutines");
    assert_eq!(page.lengths(), ["0", "256"]);
    let moved = page.position() + 129;
    page.enter("#position", &moved.to_string());
    assert_eq!(page.lengths(), ["129", "128"]);
    assert_eq!(page.cell(0, "queue"), goroutines([2, 3, 4, 5, 129, 258]));
    page.click("#rows tr:nth-child(2) .link");
    page.click("#rows tr:nth-child(1) .link");
    assert_eq!(page.cell(0, "queue"), goroutines((2..130).chain([258])));
    assert_eq!(page.cell(1, "queue"), goroutines(130..258));
    assert_eq!(page.cell(1, "next"), ["G259"]);

    page.press("End");
    assert_eq!(page.sentence(), "The program ends.");
    assert_eq!(page.lengths(), ["0", "0"]);
}

#[test]
fn the_timeline_marks_zooms_pans_and_follows() {
    let mut page = open(scenario("everything").cpus(2).seed(1));

    for (mark, words) in [
        ("steal", "P1 steals 1 goroutine from P0: G"),
        ("start", "wakes M"),
        ("wake", " wakes G"),
        ("overflow", "queue is full"),
        ("handoff", "where G"),
        ("preempt", "spinner is preempted on P"),
    ] {
        page.press("Home");
        page.click(&format!("#next-{mark}"));
        assert_has(page.sentence(), words);
    }

    // A mark is drawn where its event is, tells of it, and can be hidden.
    page.click("#next-handoff");
    assert_has(page.text("#calls"), "busy call on M");
    page.press("0");
    let (handoff, sentence) = (page.cursor_x(), page.sentence());
    page.click("#next-steal");
    assert_eq!(page.tooltip_at(handoff, FIRST_PROC_MARKS), sentence);
    assert_eq!(page.pixel(handoff, FIRST_PROC_MARKS), [0, 0x83, 0x8f, 255]);
    page.click("[aria-label='Show marks: hand-off']");
    assert_ne!(page.pixel(handoff, FIRST_PROC_MARKS), [0, 0x83, 0x8f, 255]);

    // The spinners take up the first half of the run.
    assert_has(page.tooltip_at(150.0, FIRST_PROC_WORK), "spinner running on P0 for");
    page.click("[data-view=threads]");
    assert_has(page.tooltip_at(150.0, FIRST_THREAD_WORK), "spinner running on M0 for");
    page.press("3");
    assert_has(page.tooltip_at(150.0, FIRST_THREAD_WORK), "spinner running on Core 0");
    page.press("1");

    // A click follows a goroutine, and the others fade.
    let faded = |page: &mut Chromium| {
        let row = (150..=450).step_by(20).map(|x| page.pixel(x.into(), FIRST_PROC_WORK + 8.0));
        row.filter(|[.., opacity]| *opacity < 128).count()
    };
    assert_eq!(faded(&mut page), 0);
    let slice = page.on_canvas(150.0, FIRST_PROC_WORK);
    page.drag(slice, slice);
    assert_has(page.text("#identity"), "spinner, now: running");
    assert_eq!(page.pixel(150.0, FIRST_PROC_WORK + 8.0)[3], 255);
    assert_ne!(faded(&mut page), 0);
    page.press("Shift+ArrowRight");
    assert_has(page.sentence(), "is preempted on P0, after ");
    assert_has(page.text("#identity"), "now: runnable");
    page.press("Escape");
    assert_eq!(page.text("#identity"), "");

    // 200 on the wheel doubles distances from the pointer, and a drag moves everything with it.
    let fitted = page.cursor_x();
    page.wheel(slice, -200.0);
    let zoomed = page.cursor_x();
    assert!((zoomed - 150.0 - 2.0 * (fitted - 150.0)).abs() <= 2.0, "{fitted} {zoomed}");
    page.drag(slice, (slice.0 - 50.0, slice.1));
    assert!((page.cursor_x() - (zoomed - 50.0)).abs() <= 1.0);
    page.press("0");
    assert_eq!(page.cursor_x(), fitted);

    page.enter("#wanted", " Sleeping ");
    let mut states = Vec::new();
    for _ in 0..8 {
        states.push(page.text("#identity").split_once("now: ").unwrap().1.to_owned());
        page.press("Shift+ArrowRight");
    }
    states.dedup();
    assert_eq!(states, ["runnable", "running", "in a call", "running", "ended"]);
}

#[test]
fn names_stay_text() {
    let mut page = open(scenario("names").cpus(1).seed(1));
    page.enter("#wanted", "<img");
    assert_eq!(
        page.sentence(),
        "G1 main creates G2 </script><img src=x onerror=\"document.title='run'\">\n<!-- DATA -->&amp;."
    );
    assert_has(page.tooltip_at(600.0, 38.0), "</script><img");
    assert_eq!(page.eval("document.images.length"), 0);
    assert_eq!(page.eval("document.title"), "Burrow trace: trace, seed 1");

    page.enter("#wanted", "éé");
    assert_has(page.text("#identity"), &"é".repeat(2_000));
    assert_eq!(page.eval("document.documentElement.scrollWidth"), 1280);
}

#[test]
fn a_million_events_can_be_searched_and_stepped() {
    let mut page = open(scenario("flood").arg(255_000).cpus(1));
    assert_eq!(page.text("#notice"), FILLED);
    page.press("End");
    assert!(page.position() > 1_000_000);

    page.enter("#wanted", "pong");
    page.enter("#position", "1000000");
    page.press("Escape");
    page.click("#next-wake");
    assert!((1_000_001..1_000_020).contains(&page.position()));
    assert_has(page.sentence(), "G2 pong");
    page.press("ArrowRight");
    assert_has(page.sentence(), "takes P0's runnext.");
    assert_eq!(page.cell(1, "next").len(), 1);
    assert_has(page.tooltip_at(100.0, FIRST_PROC_WORK), "running on P0");
}

#[test]
fn a_race_shows_its_locks_and_printed_lines_and_can_be_searched() {
    let traced = Traced::new(example("race").cpus(2).option("--explore", "20"), "out.html");
    traced.outcome.has_status(101);
    let mut page = Chromium::open(&traced.path);
    let source = include_str!("../../../examples/race.rs");
    let line =
        |text| format!("race.rs:{}", source.lines().position(|it| it.contains(text)).unwrap() + 1);
    let (check, sale) = (line("> 0"), line("-= 1"));

    page.enter("#wanted", "Mutex");
    let mut locks = Vec::new();
    for _ in 0..20 {
        locks.push(page.sentence());
        page.press("Enter");
    }
    let all = locks.join("\n");
    locks.retain(|sentence| sentence.contains(" locks Mutex "));
    assert!(locks.len() >= 4, "{all}");
    locks
        .into_iter()
        .zip([&check, &check, &sale, &sale])
        .for_each(|(lock, line)| assert_has(lock, line));
    assert_eq!(page.eval("document.activeElement.id"), "wanted");

    page.enter("#wanted", &sale);
    assert_has(page.sentence(), &sale);
    page.enter("#wanted", "bought a");
    assert_has(page.sentence(), &format!("a ticket\" at examples/{}.", line("bought")));
    page.enter("#wanted", "G1 main");
    assert_eq!(page.sentence(), "The runtime creates G1 main.");
    let first = page.position();
    page.press("Enter");
    assert!(page.position() > first);

    page.press("End");
    assert_has(page.sentence(), "status 101. G1 main panics at ");
    assert_has(page.sentence(), "the last ticket was sold twice");
    let hash = format!("#event={}", page.position());
    while page.eval("location.hash") != *hash {}
    let mut again = Chromium::open(&traced.path.with_file_name(format!("out.html{hash}")));
    assert_eq!(again.sentence(), page.sentence());
}

#[test]
fn a_hang_lists_who_waits_for_what_and_who_holds_it() {
    let traced = Traced::new(scenario("stuck").cpus(2).seed(1), "out.html");
    let mut page = Chromium::open(&traced.path);
    page.press("End");
    let held = page.texts("#waiters .held");
    assert_eq!(held.iter().filter(|it| *it == "G1 main").count(), 200, "{held:?}");
    assert_has(page.text("#waiters .what"), "sync.Mutex.Lock on Mutex 1");
    assert_has(page.text("#waiters .what"), "the end of G");
    assert!(page.texts("#waiters .where").iter().all(|it| it.starts_with("tests/guest/trace.rs:")));
    assert!(page.texts("#waiters .since").iter().all(|it| it.ends_with(" ms")));
}

#[test]
fn a_long_queue_unfolds_whole_and_fits_a_narrow_window() {
    let mut page = open(scenario("crowd").cpus(1).seed(1));
    page.enter("#wanted", "G1201");
    let length: usize = page.lengths()[0].replace(',', "").parse().unwrap();
    assert!(length > 900);
    page.click("#rows tr:nth-child(1) .link");
    assert_eq!(page.cell(0, "queue").len(), length);
    for width in [1280, 940, 390] {
        page.resize(width);
        let chips =
            "[...document.querySelectorAll('#rows .chip')].map((it) => it.getBoundingClientRect())";
        assert_eq!(page.eval(&format!("{chips}.filter((it) => it.right > innerWidth).length")), 0);
        let lines = page.eval(&format!("new Set({chips}.map((it) => it.top)).size"));
        assert!(lines.as_u64().unwrap() < length as u64 / 2, "at {width} px the chips stack");
        assert_eq!(page.eval("document.documentElement.scrollWidth <= innerWidth"), true);
    }
}

#[test]
fn each_step_is_true_and_in_view() {
    let mut page = open(scenario("spread").cpus(16).seed(1));
    // It steps through the whole trace inside the page, and returns the first fault.
    let fault = page.eval(
        r##"{ const all = (selector) => [...document.querySelectorAll(selector)];
          const sentence = () => document.getElementById("sentence").textContent;
          const scroller = document.getElementById("scroller");
          let [given, hasScrolled] = [0, false];
          while (sentence() !== "The program ends.") {
            dispatchEvent(Object.defineProperty(new KeyboardEvent("keydown", { key: "ArrowRight" }), "target", { value: document.body }));
            const [, p] = sentence().match(/gives it P(\d+)/) ?? [];
            if (p && ++given && !all("#rows .holder")[Number(p) + 1].textContent.startsWith("given")) return sentence();
            if (/^(M\d+) wakes \1 /.test(sentence())) return sentence();
            if (all("#rows .next").some((cell) => cell.children.length > 1)) return sentence();
            const colours = all("#rows .running .chip").map((chip) => chip.style.background);
            if (colours.length === 2 && colours[0] === colours[1] && given < 8) return "one colour";
            hasScrolled ||= sentence().startsWith("P15 ") && scroller.scrollTop > 0;
          }
          return given > 0 && hasScrolled ? "none" : "no lane has scrolled into view"; }"##,
    );
    assert_eq!(fault, "none");
}

#[test]
fn a_policy_and_the_times_are_shown() {
    let mut page = open(burrow_tests::guest("policies").arg("three_jobs").cpus(1).seed(1));
    // Three jobs of 2 ms each, which start at about 0, 2 and 4 ms.
    let figures = page.texts("#times .figure");
    let is_about = |at: usize, ms: f64| {
        (figures[at].strip_suffix("\u{a0}ms").unwrap().parse::<f64>().unwrap() - ms).abs() < 0.3
    };
    assert!(figures[4] == "4" && is_about(5, 1.5) && is_about(7, 4.0), "{figures:?}");
    assert!(figures[8] == "3" && is_about(9, 4.0) && is_about(11, 6.0), "{figures:?}");
    assert_eq!(page.texts("#rows th"), ["Policy", "P0"]);
}
