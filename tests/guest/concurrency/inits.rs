use alloc::vec::Vec;
use burrow::sync::Mutex;
use burrow::{go, runtime};

static ORDER: Mutex<Vec<&str>> = Mutex::new(Vec::new());

fn note(name: &'static str) {
    assert_eq!(runtime::goroutine_id(), 1);
    ORDER.lock().push(go(move || name).join());
}

mod z {
    #[burrow::init]
    fn last() {
        super::note("z::last");
    }

    #[burrow::init]
    pub fn needed() {
        super::note("z::needed");
    }
}

mod a {
    #[burrow::init]
    fn inner() {
        super::note("a::inner");
    }
}

#[burrow::init]
fn top() {
    note("top");
}

#[burrow::init(after = z::needed, after = bottom)]
fn middle() {
    note("middle");
}

#[burrow::init]
fn bottom() {
    note("bottom");
}

#[burrow::test]
fn inits_ran_once_in_order() {
    assert_eq!(*ORDER.lock(), ["top", "z::needed", "bottom", "middle", "a::inner", "z::last"]);
}
