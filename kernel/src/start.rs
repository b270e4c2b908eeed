//! The life of a program, from its boot to `main`. Go: `rt0_go`, `schedinit`, `runtime.main`.

use crate::machine::boot::Handover;
use crate::machine::console::{self, note};
use crate::machine::tables::{self, TrapStacks};
use crate::machine::{PreemptGuard, acpi, apic, clock, cpu, crash, image, pci, random, smp};
use crate::memory::{frames, stack_pool};
use crate::sched::spawn::{self, Options};
use crate::sched::{
    cores, leaks, preempt, resize, schedule, settings, sysmon, thread, times, trace, unwind,
};
use crate::{drivers, env, hooks, init, process, runtime, signal};
use burrow_abi::boot::Entry;

/// Go's limit for a stack, which only `main` gets unasked.
const MAIN_STACK_LIMIT: usize = 1_000_000_000;
/// The size of the stack that a core uses when it has no M.
const CORE_STACK_SIZE: usize = 32 << 10;

/// Prints a line of the boot log, which `burrow run -v` asks for.
macro_rules! log {
    ($($argument:tt)*) => {
        if env::has(Entry::Verbose) {
            note!("boot: {}", format_args!($($argument)*));
        }
    };
}

/// [`crate::machine::boot`] calls this on the boot core, however the machine was started.
#[unsafe(no_mangle)]
fn start_burrow(guard: PreemptGuard, handover: &Handover) -> ! {
    // m0 and g0: the code that is running, and the stack that it is on.
    hooks::install();
    let m0 = thread::become_m0(&guard, handover.stack_top);

    // The arguments.
    env::init(image::boot_record());
    console::init(env::has(Entry::Hosted), env::image_id());
    crash::hold(env::has(Entry::Held));

    // The number of cores.
    let machine = or_give_up(acpi::read(handover.rsdp));
    log!("ACPI lists {} cores, with APIC ids {:?}", machine.cores.len(), machine.cores);

    // Stacks and the heap.
    let start_page = frames::init(handover, unwind::is_panicking);
    tables::load(&guard, TrapStacks::new(fixed_stack));
    pci::init();
    drivers::serial::use_shared_memory();
    log!("{} MiB of memory", runtime::mem_stats().total >> 20);

    // The clock. The other cores reset in the meantime.
    or_give_up(apic::init(&guard));
    smp::reset(&guard, machine);
    match env::seed() {
        Some(_) => clock::start_virtual(&guard),
        None => or_give_up(clock::calibrate(&guard, machine)),
    }
    random::init(&guard, env::seed());

    // The environment, and the Ps.
    settings::init(env::find("GODEBUG").unwrap_or(""), env::entries());
    times::init();
    trace::init(env::has(Entry::Trace));
    resize::init(&guard, m0, initial_procs(machine.cores.len()));
    log!("GOMAXPROCS is {}", runtime::gomaxprocs(0));

    // The other cores, each with an M.
    cores::init_boot_core(&guard, fixed_stack(CORE_STACK_SIZE));
    let launch = || {
        cores::add_thread();
        smp::Launch {
            stack: fixed_stack(CORE_STACK_SIZE),
            trap_stacks: TrapStacks::new(fixed_stack),
            main: further_core,
        }
    };
    // SAFETY: `frames::init` kept the page free, and mapped it so.
    unsafe { smp::start(&guard, machine, start_page, launch) };

    // Goroutine 1.
    let stack = stack_pool::try_take(MAIN_STACK_LIMIT);
    spawn::spawn(Options { stack, ..Options::here() }, runtime_main, drop);

    // The scheduling loop.
    schedule::run_forever(guard, m0)
}

fn further_core(guard: PreemptGuard, stack: usize) -> ! {
    random::init(&guard, env::seed());
    log!("core {} is up", cpu::index());
    cores::run(guard, stack)
}

/// Goroutine 1. The program ends when `main` does, whatever other goroutines are doing.
fn runtime_main() {
    unsafe extern "Rust" {
        /// `#[burrow::main]` defines it.
        safe fn __burrow_main() -> i32;
    }
    sysmon::start();
    signal::watch_power_button();
    drivers::serial::take_dump_requests();
    init::run_all();
    log!("calling main");
    preempt::restart_slice();
    let status = __burrow_main();
    if status == 0 {
        leaks::check(1);
    }
    process::exit(status);
}

fn or_give_up<T>(step: Result<T, acpi::Unfit>) -> T {
    step.unwrap_or_else(|why| crash::fatal!("{why}"))
}

fn fixed_stack(size: usize) -> usize {
    stack_pool::take_fixed(size).top()
}

fn initial_procs(cores: usize) -> usize {
    let Some(value) = env::find("GOMAXPROCS").map(str::trim).filter(|value| !value.is_empty())
    else {
        return cores;
    };
    value.parse().ok().filter(|&count| count > 0).unwrap_or_else(|| {
        note!("runtime: ignoring GOMAXPROCS={value:?}: it is not a positive whole number");
        cores
    })
}
