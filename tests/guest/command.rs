//! Ways to talk and to end, for the tests of the `burrow` command. The first argument picks one.
#![no_std]
#![no_main]
extern crate alloc;

use alloc::{string::String, vec::Vec};
use core::{arch::asm, hint::spin_loop};

use burrow::{env, eprintln, io, print, println, process, runtime, signal, time};

#[burrow::main]
fn main() {
    let args: Vec<String> = env::args().collect();
    match args[1].as_str() {
        "echo" => {
            println!("{args:?}");
            env::vars().for_each(|(key, value)| println!("{key}={value}"));
        }
        "length" => println!("{}", args.iter().map(String::len).sum::<usize>()),
        "streams" => {
            println!("one");
            eprintln!("two");
            print!("three\r\0ÿ");
        }
        "count" => (0..args[2].parse().unwrap()).for_each(|line: u64| println!("{line}")),
        "cores" => println!("{}", runtime::num_cpu()),
        "overflow" => println!("{}", args[2].parse::<u8>().unwrap() + 1),
        "exit" => process::exit(args[2].parse().unwrap()),
        "panic" => panic!("on purpose"),
        "hang" => {
            println!("hanging");
            loop {
                spin_loop();
            }
        }
        "signal" => {
            let signals = [(); 2].map(|()| signal::notify());
            println!("waiting");
            signals.iter().for_each(|signals| println!("{:?}", signals.recv().unwrap()));
            // With no input, this ends at once.
            _ = io::stdin().read_line(&mut String::new());
        }
        "unsubscribe" => {
            drop(signal::notify());
            println!("waiting");
            time::sleep(time::Duration::MAX);
        }
        "triple-fault" => {
            let empty_table = [0_u16; 5];
            // SAFETY: with no interrupt table, `ud2` resets the machine and nothing runs after it.
            unsafe { asm!("cli", "lidt [{}]", "ud2", in(reg) &empty_table, options(noreturn)) }
        }
        other => panic!("no case is called {other}"),
    }
}
