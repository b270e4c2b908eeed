//! The `burrow` command: compiles a program against the kernel, boots it in QEMU and relays
//! the console.

mod backtrace;
mod bench;
mod cache;
mod cli;
mod compile;
mod console;
mod disk;
mod explore;
mod folders;
mod gdb;
mod guest_options;
mod host;
mod image;
mod image_options;
mod lab;
mod launch;
mod new;
mod output;
mod parse;
mod poll;
mod qemu;
mod record;
mod run;
mod scaffold;
mod shell;
mod signals;
mod sources;
mod status;
mod symbolize;
mod test;
mod toolchain;
mod trace;

use std::process::ExitCode;

use cli::Command;

fn main() -> ExitCode {
    let command = Command::read();
    let result = match command {
        Command::Run(options) => run::run(&options),
        Command::Build(options) => run::build(&options).map(|()| 0),
        Command::Symbolize(options) => symbolize::run(&options),
        Command::New { folder } => new::run(&folder).map(|()| 0),
        Command::Upgrade { folder } => new::upgrade(&folder).map(|()| 0),
        Command::Test(options) => test::run(&options),
        Command::Bench(options) => bench::run(&options),
        Command::Lab(command) => lab::run(&command),
        Command::Clippy(options) => compile::lint(&options).map(|()| 0),
        Command::Doc(options) => compile::document(&options).map(|()| 0),
    };
    ExitCode::from(result.unwrap_or_else(|error| status::report(&error)))
}
