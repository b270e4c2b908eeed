//! Writes the results as Markdown tables and as JSON.

use std::{collections::BTreeSet, fmt::Write};

use serde_json::{Value, json};
use tabled::{
    builder::Builder,
    settings::{Alignment, Style, object::Columns},
};

use super::{
    catalog::{Runtime, Setting},
    results::{Results, Series},
    targets,
};

pub fn text(results: &Results) -> String {
    let mut text = String::new();
    for setting in settings(results) {
        let _ = writeln!(text, "\n{setting}\n\n{}", comparison(results, setting));
        if let Some(mean) = results.mean_over_go(setting) {
            let _ = writeln!(text, "\nGeometric mean over Go: {mean:.2}x");
        }
        if let Some(mean) = results.mean_over_better_peer(setting) {
            let _ = writeln!(text, "Geometric mean over the better peer: {mean:.2}x");
        }
    }
    let targets = targets::judge(results);
    if !targets.is_empty() {
        let met = targets.iter().filter(|target| target.met).count();
        let _ = writeln!(text, "\nTargets: {met} met, {} missed\n", targets.len() - met);
        let rows = targets.into_iter().map(|target| {
            let verdict = if target.met { "met" } else { "MISSED" };
            [
                target.measure,
                target.goal,
                target.value.map(number).unwrap_or_default(),
                verdict.into(),
            ]
        });
        let _ =
            writeln!(text, "{}", table(["Target", "Goal", "Result", "Verdict"], rows.collect()));
    }
    text
}

pub fn json(results: &Results, versions: &[String]) -> Value {
    let series = results.series.iter().map(|series| {
        let is_peer = Runtime::PEERS.contains(&series.runtime);
        json!({
            "name": series.name,
            "runtime": series.runtime,
            "cores": series.setting.cores,
            "size": series.setting.size.factor(),
            "unit": series.unit,
            "best": series.best(),
            "median": series.median(),
            "spread": series.spread(),
            "samples": series.samples,
            "burrow_advantage": results.advantage(&series.name, series.runtime, series.setting).filter(|_| is_peer),
        })
    });
    let means = settings(results).into_iter().map(|setting| {
        json!({
            "cores": setting.cores,
            "size": setting.size.factor(),
            "over_go": results.mean_over_go(setting),
            "over_better_peer": results.mean_over_better_peer(setting),
        })
    });
    json!({
        "versions": versions,
        "series": Value::from_iter(series),
        "geometric_means": Value::from_iter(means),
        "targets": targets::judge(results),
        "failed": results.failed,
    })
}

/// The settings that get a table. Instruction counts join every table of their size, if there is one.
fn settings(results: &Results) -> BTreeSet<Setting> {
    let is_timed = |series: &&Series| series.runtime != Runtime::Icount;
    let has_own_table = |series: &&Series| {
        is_timed(series)
            || !results
                .series
                .iter()
                .filter(is_timed)
                .any(|timed| timed.setting.size == series.setting.size)
    };
    results.series.iter().filter(has_own_table).map(|series| series.setting).collect()
}

fn comparison(results: &Results, setting: Setting) -> String {
    let mut measures: Vec<&Series> = Vec::new();
    for series in results.series.iter().filter(|series| series.setting == setting) {
        if !measures.iter().any(|earlier| earlier.name == series.name) {
            measures.push(series);
        }
    }
    // Instruction counts alone make a row only in a table of their own.
    if measures.iter().any(|series| series.runtime != Runtime::Icount) {
        measures.retain(|series| series.runtime != Runtime::Icount);
    }
    let rows = measures.into_iter().map(|Series { name, unit, .. }| {
        let figure =
            |runtime| results.get(name, runtime, setting).map(best_and_spread).unwrap_or_default();
        let ratio = |peer| {
            results
                .advantage(name, peer, setting)
                .map(|ratio| format!("{ratio:.2}x"))
                .unwrap_or_default()
        };
        let instructions = results.get(name, Runtime::Icount, Setting { cores: 1, ..setting });
        [
            format!("{name} ({unit})"),
            figure(Runtime::Burrow),
            figure(Runtime::Go),
            figure(Runtime::Tokio),
            figure(Runtime::Linux),
            ratio(Runtime::Go),
            ratio(Runtime::Tokio),
            ratio(Runtime::Linux),
            instructions.map(best_and_spread).unwrap_or_default(),
        ]
    });
    table(
        [
            "Workload",
            "Burrow",
            "Go",
            "tokio",
            "Linux",
            "Over Go",
            "Over tokio",
            "Over Linux",
            "Instructions",
        ],
        rows.collect(),
    )
}

/// A table without its empty columns.
fn table<const N: usize>(header: [&str; N], rows: Vec<[String; N]>) -> String {
    let mut builder = Builder::from_iter(rows.iter().cloned());
    builder.insert_record(0, header);
    for column in (0..N).rev().filter(|&column| rows.iter().all(|row| row[column].is_empty())) {
        builder.remove_column(column);
    }
    builder
        .build()
        .with(Style::markdown())
        .modify(Columns::new(1..), Alignment::right())
        .to_string()
}

fn best_and_spread(series: &Series) -> String {
    match series.samples.len() {
        1 => number(series.best()),
        _ => format!("{} +{:3.0}%", number(series.best()), 100.0 * series.spread()),
    }
}

/// At least three significant digits.
fn number(value: f64) -> String {
    let decimals = usize::from(value < 100.0) + usize::from(value < 10.0);
    format!("{value:.decimals$}")
}
