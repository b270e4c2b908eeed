//! Every way for a `#[burrow::test]` to end. They run in the order of their names.
#![no_std]
#![no_main]
#![forbid(unsafe_code)]
#![deny(unused)]

#[burrow::main]
fn main() {
    burrow::println!("this is main");
}

#[cfg(test)]
mod passes {
    use burrow::time::{Duration, after_func, sleep};
    use burrow::{go, println, runtime};

    #[burrow::test]
    fn a_leaves_a_goroutine() {
        go(|| {
            sleep(Duration::from_secs(1000));
        });
    }

    #[burrow::test]
    fn b_leaves_a_timer() {
        assert_eq!(runtime::num_goroutine(), 2);
        after_func(Duration::from_millis(500), || panic!("left behind"));
    }

    #[burrow::test]
    fn c_changes_gomaxprocs() {
        sleep(Duration::from_millis(600));
        runtime::gomaxprocs(7);
    }

    #[burrow::test]
    fn d_finds_a_fresh_machine() {
        assert_eq!(runtime::gomaxprocs(0), runtime::num_cpu());
    }

    #[burrow::test]
    fn prints() {
        let word = burrow::env::var("WORD");
        println!("{word:?} on {} cores", runtime::num_cpu());
    }

    #[burrow::test]
    fn returns_ok() -> Result<(), core::num::ParseIntError> {
        "1".parse::<u8>().map(drop)
    }

    #[should_panic(expected = "attempt to add with overflow")]
    #[burrow::test]
    fn with_checks_on() {
        let _ = core::hint::black_box(u8::MAX) + 1;
    }
}

#[cfg(test)]
mod fails {
    use burrow::{chan, eprint, go, print, process, runtime};
    use core::hint::black_box;

    #[burrow::test]
    fn assertion() {
        print!("first ");
        eprint!("second ");
        print!("third");
        assert_eq!(1 + 1, 3);
    }

    #[burrow::test]
    fn deadlock() {
        let (_tx, rx) = chan::bounded::<()>(0);
        rx.recv().unwrap();
    }

    #[burrow::test]
    fn exit() {
        burrow::println!("test fails::exit ... ok");
        process::exit(0);
    }

    #[burrow::test]
    #[should_panic]
    fn goexit() {
        runtime::goexit();
    }

    #[burrow::test]
    #[should_panic]
    fn no_panic() {}

    /// The panic drops the sender, which lets the test return.
    #[burrow::test]
    fn other_goroutine() {
        let (tx, rx) = chan::bounded::<()>(0);
        go(move || {
            let _tx = tx;
            panic!("elsewhere");
        });
        rx.recv().unwrap_err();
    }

    #[burrow::test]
    fn overflow() {
        fn descend(depth: u64) -> u64 {
            if black_box(true) { black_box(descend(depth + 1)) } else { depth }
        }
        descend(0);
    }

    #[burrow::test]
    fn returns_err() -> Result<(), &'static str> {
        Err("no luck")
    }

    #[burrow::test]
    #[should_panic(expected = "this")]
    fn wrong_panic() {
        panic!("that");
    }
}

#[cfg(test)]
mod slow {
    #[burrow::test]
    #[ignore = "it never ends"]
    fn hangs() {
        loop {
            core::hint::black_box(());
        }
    }

    #[burrow::test]
    #[ignore]
    fn needs_virtual_time() {
        burrow::time::sleep(burrow::time::Duration::from_secs(3600));
    }
}
