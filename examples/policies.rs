//! Four scheduling policies, on one mix of many short jobs and a few long ones. It prints how long the
//! slowest 1% of the short jobs take, at each load. Jobs come on time whether or not earlier ones are done.
//!
//! Run it with `--cpus 1 --seed 1` for the same figures on any machine, and with `-- svg` for a plot.

use burrow::policy::{Fair, Policy, Priority, Status, Task};
use burrow::runtime::{cpu_time, gomaxprocs, reset_policy, set_policy};
use burrow::{Builder, JoinHandle};
use std::collections::BTreeMap;
use std::hint::black_box;
use std::thread::sleep;
use std::time::{Duration, Instant};

const JOBS: usize = 1000;
const SHORT: Duration = Duration::from_micros(100);
const LONG: Duration = Duration::from_millis(10);
const ONE_LONG_IN: usize = 50;
const LOADS: [f64; 5] = [0.1, 0.3, 0.5, 0.7, 0.9];

/// A policy of our own: whoever has run least goes first. It needs no word on which jobs are short.
#[derive(Default)]
struct LeastServed(BTreeMap<(Duration, u64), Task>);

impl Policy for LeastServed {
    fn ready(&mut self, task: Task) {
        self.0.insert((task.cpu_time(), task.id()), task);
    }

    fn pick(&mut self) -> Option<(Task, Duration)> {
        Some((self.0.pop_first()?.1, Duration::from_millis(1)))
    }

    fn preempts(&mut self, running: &Status) -> bool {
        self.0.keys().next().is_some_and(|(least, _)| *least + 2 * SHORT < running.cpu_time())
    }
}

/// A policy's name, how to set it, the priority of short jobs, and a colour.
type Entry = (&'static str, fn(), i8, &'static str);

const POLICIES: [Entry; 4] = [
    ("Go", reset_policy, 0, "#0072b2"),
    ("Fair", || set_policy(Fair::default()), 0, "#d55e00"),
    ("LeastServed", || set_policy(LeastServed::default()), 0, "#009e73"),
    ("Priority", || set_policy(Priority::default()), 1, "#cc79a7"),
];

/// The 99th percentile of the time from a short job's arrival to its end, in milliseconds.
fn tail_latency(load: f64, priority_of_short: i8) -> f64 {
    let mean_gap = (SHORT + (LONG - SHORT) / ONE_LONG_IN as u32).div_f64(load);
    let (mut arrival, mut dice) = (Instant::now() + Duration::from_millis(30), 1_u64);
    let mut start = |is_long| {
        // Every policy gets the same arrivals, which are those of a Poisson process.
        dice = dice.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        arrival += mean_gap.mul_f64(-(1.0 - (dice >> 11) as f64 / (1_u64 << 53) as f64).ln());
        let (length, priority) = if is_long { (LONG, 0) } else { (SHORT, priority_of_short) };
        let job = move || {
            sleep(arrival - Instant::now());
            while cpu_time() < length {
                (0..1000).for_each(|step| _ = black_box(step));
            }
            (!is_long).then(|| arrival.elapsed())
        };
        Builder::new().priority(priority).go(job).unwrap()
    };
    let jobs = Vec::from_iter((0..JOBS).map(|number| start(number % ONE_LONG_IN == 0)));
    let mut times = Vec::from_iter(jobs.into_iter().filter_map(JoinHandle::join));
    times.sort();
    times[times.len() * 99 / 100].as_secs_f64() * 1e3
}

fn main() {
    gomaxprocs(1);
    let results = POLICIES.map(|(_, set, priority, _)| {
        set();
        LOADS.map(|load| tail_latency(load, priority))
    });
    if std::env::args().nth(1).is_some_and(|word| word == "svg") {
        return plot(results);
    }
    println!(
        "{:<12}{}",
        "p99 in ms at",
        LOADS.map(|load| format!("{:>7}%", load * 100.0)).concat()
    );
    for ((name, ..), times) in POLICIES.iter().zip(results) {
        println!("{name:<12}{}", times.map(|time| format!("{time:>8.2}")).concat());
    }
}

fn plot(results: [[f64; LOADS.len()]; POLICIES.len()]) {
    let (x, y) = (|load: f64| 10.0 + 500.0 * load, |time: f64| 167.0 - 128.0 * time.log10());
    let text = |x: f64, y: f64, style: &str, text: &str| {
        println!("<text x='{x:.0}' y='{y:.0}' {style}>{text}</text>");
    };
    println!(
        "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 570 345' font-family='sans-serif' font-size='13'>"
    );
    println!("<rect width='570' height='345' fill='white'/>");
    text(10.0, 20.0, "", "Latency of short jobs: the 99th percentile");
    for time in [0.1, 0.3, 1.0, 3.0, 10.0] {
        println!("<path d='M60 {:.0}H460' stroke='#ddd'/>", y(time));
        text(54.0, y(time) + 4.0, "text-anchor='end'", &format!("{time} ms"));
    }
    for load in LOADS {
        text(x(load), 315.0, "text-anchor='middle'", &format!("{}%", load * 100.0));
    }
    text(260.0, 336.0, "text-anchor='middle'", "Load");
    for ((name, .., colour), times) in POLICIES.iter().zip(results) {
        let points =
            LOADS.iter().zip(times).map(|(&load, time)| format!("{:.0},{:.0} ", x(load), y(time)));
        println!(
            "<polyline points='{}' fill='none' stroke='{colour}' stroke-width='2.5'/>",
            String::from_iter(points)
        );
        text(468.0, y(times[LOADS.len() - 1]) + 4.0, &format!("fill='{colour}'"), name);
    }
    println!("</svg>");
}
