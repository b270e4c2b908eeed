//! The workloads, and what a policy must make of them. They are drawn from the run's seed.

#[path = "support.rs"]
mod support;

use crate::{cases, policy::Mine};
use alloc::vec::Vec;
use burrow::policy::{Fair, Policy};
use burrow::runtime::{cpu_time, gosched, reset_policy, set_policy};
use burrow::time::{Duration, Instant, after_func, sleep};
use burrow::{chan, println, random};
use core::hint::black_box;
use support::*;

cases![
    every_job_ends,
    jobs_start_sooner,
    jobs_start_at_once,
    jobs_end_sooner,
    jobs_end_much_sooner,
    long_jobs_share_equally,
    a_flood_starves_nobody,
    pauses_earn_nothing,
];

pub fn run() {
    report_passed(run_case());
}

#[derive(Clone, Copy)]
struct Job {
    arrival: Duration,
    /// The CPU time that it needs.
    length: Duration,
    /// It gives up at this time.
    limit: Duration,
    /// What it does after each 200 µs of work.
    pause: fn(),
}

impl Job {
    fn new(arrival: Duration, length: Duration) -> Self {
        Self { arrival, length, limit: Duration::MAX, pause: || {} }
    }

    fn endless(arrival: Duration, limit: Duration) -> Self {
        Self { limit, ..Self::new(arrival, Duration::MAX) }
    }

    fn run(self, start: Instant) -> Outcome {
        let response = start.elapsed().saturating_sub(self.arrival);
        let (mut latest, mut longest_wait, mut next_pause) = (start.elapsed(), response, us(200));
        while cpu_time() < self.length && latest < self.limit {
            (0..2000).for_each(|step| _ = black_box(step));
            if cpu_time() > next_pause {
                next_pause += us(200);
                (self.pause)();
            }
            let now = start.elapsed();
            (longest_wait, latest) = (longest_wait.max(now - latest), now);
        }
        Outcome { response, turnaround: latest - self.arrival, longest_wait, cpu_time: cpu_time() }
    }
}

#[derive(Clone, Copy)]
struct Outcome {
    response: Duration,
    turnaround: Duration,
    longest_wait: Duration,
    cpu_time: Duration,
}

/// Each job is a goroutine that a timer starts, whatever the others are doing.
fn play(policy: impl Policy, jobs: &[Job]) -> Vec<Outcome> {
    let (start, (report, reports)) = (Instant::now() + ms(3), chan::bounded(jobs.len()));
    let _timers = Vec::from_iter(jobs.iter().copied().enumerate().map(|(index, job)| {
        let report = report.clone();
        after_func(start + job.arrival - Instant::now(), move || {
            report.send((index, job.run(start))).unwrap()
        })
    }));
    set_policy(policy);
    // This seldom wakes, so that the policy has little but jobs to choose from.
    while reports.len() < jobs.len() {
        sleep(ms(50));
    }
    reset_policy();
    let mut outcomes = Vec::from_iter(reports.try_iter());
    outcomes.sort_by_key(|&(index, _)| index);
    outcomes.into_iter().map(|(_, outcome)| outcome).collect()
}

/// From 0 to 1.
fn chance() -> f64 {
    let mut bytes = [0; 4];
    random::fill(&mut bytes);
    f64::from(u32::from_le_bytes(bytes)) / f64::from(u32::MAX)
}

/// Half of all jobs that get to any length go on to twice that, from 100 µs up to 12.8 ms. They come at
/// random, and need 80% of the time.
fn mix() -> Vec<Job> {
    const COUNT: u32 = 400;
    let length =
        |rank: u32| us(100).mul_f64((f64::from(COUNT) / (f64::from(rank) + chance())).min(128.0));
    let lengths = Vec::from_iter((0..COUNT).map(length));
    let span = lengths.iter().sum::<Duration>().div_f64(0.8);
    lengths.into_iter().map(|length| Job::new(span.mul_f64(chance()), length)).collect()
}

fn every_job_ends() {
    let jobs = &mix()[..50];
    for (job, outcome) in jobs.iter().zip(play(Mine::default(), jobs)) {
        assert!(outcome.cpu_time >= job.length, "a job has ended early");
    }
}

/// Checks the mean of one time over a [`mix`], beside that under [`Fair`] for the same jobs.
fn beats_fair(what: &str, time: fn(&Outcome) -> Duration, limit: f64) {
    let jobs = mix();
    let mean =
        |outcomes: Vec<Outcome>| outcomes.iter().map(time).sum::<Duration>() / jobs.len() as u32;
    let (mine, fair) = (mean(play(Mine::default(), &jobs)), mean(play(Fair::default(), &jobs)));
    let ratio = mine.div_duration_f64(fair);
    println!("The mean {what} is {mine:.1?}, which is {ratio:.3} of Fair's {fair:.1?}.");
    assert!(ratio <= limit, "the mean {what} is {ratio:.3} of Fair's, and may be {limit} of it");
}

fn jobs_start_sooner() {
    beats_fair("response time", |it| it.response, 0.5);
}

fn jobs_start_at_once() {
    beats_fair("response time", |it| it.response, 0.1);
}

fn jobs_end_sooner() {
    beats_fair("turnaround time", |it| it.turnaround, 0.85);
}

fn jobs_end_much_sooner() {
    beats_fair("turnaround time", |it| it.turnaround, 0.65);
}

const LONGEST_WAIT: Duration = ms(30);

fn long_jobs_share_equally() {
    let late = ms(60) + ms(20).mul_f64(chance());
    let jobs = [ms(0), ms(1), late].map(|arrival| Job::endless(arrival, late + ms(120)));
    let [first, second, third] = play(Mine::default(), &jobs)[..] else { unreachable!() };
    let shares = [
        first.cpu_time.saturating_sub(late / 2),
        second.cpu_time.saturating_sub(late / 2),
        third.cpu_time,
    ];
    let waited = first.longest_wait.max(second.longest_wait).max(third.longest_wait);
    println!(
        "Of the 120 ms that they share, three jobs get {shares:.1?}, and wait up to {waited:.1?}."
    );
    assert!(waited <= LONGEST_WAIT, "one of three long jobs has waited for {waited:.1?}");
    let is_fair = shares.iter().all(|share| (ms(28)..=ms(52)).contains(share));
    assert!(
        is_fair,
        "of 120 ms, three long jobs got {shares:.1?}, and not 40 ms each, give or take 12"
    );
}

fn a_flood_starves_nobody() {
    let (begins, lasts) = (ms(20), ms(100));
    let short = |_| Job::new(begins + lasts.mul_f64(chance()), us(200) + us(400).mul_f64(chance()));
    let jobs = Vec::from_iter(
        [Job::endless(ms(0), begins + lasts)].into_iter().chain((0..300).map(short)),
    );
    let long = play(Mine::default(), &jobs)[0];
    let (share, waited) = (long.cpu_time.saturating_sub(begins), long.longest_wait);
    println!("In a flood of {lasts:?}, a long job gets {share:.1?}, and waits up to {waited:.1?}.");
    assert!(
        waited <= LONGEST_WAIT,
        "in a flood of short jobs, a long one has waited for {waited:.1?}"
    );
    assert!(share >= ms(5), "in a flood of {lasts:?}, a long job got {share:.1?}, and not 5 ms");
}

fn pauses_earn_nothing() {
    for (how, pause) in [("yields", gosched as fn()), ("sleeps", || sleep(us(20)))] {
        let steady = Job::endless(ms(0), ms(80));
        let share = play(Mine::default(), &[steady, Job { pause, ..steady }])[0].cpu_time;
        println!("Of 80 ms beside a job that {how}, a steady one gets {share:.1?}.");
        assert!(
            share >= ms(32),
            "of 80 ms beside a job that {how}, a steady one got {share:.1?}, and not 32"
        );
    }
}
