//! The real-time clock: the PC's calendar, an MC146818, which counts whole seconds of UTC.

use crate::machine::lock::SpinLock;
use x86_64::instructions::port::Port;

/// The port that chooses a register, and the port where it then appears.
static PORTS: SpinLock<(Port<u8>, Port<u8>)> = SpinLock::new((Port::new(0x70), Port::new(0x71)));

/// Second, minute, hour, day, month, year and century.
const FIELDS: [u8; 7] = [0, 2, 4, 7, 8, 9, 0x32];
const STATUS_A: u8 = 0x0a;
const UPDATING: u8 = 1 << 7;
const STATUS_B: u8 = 0x0b;
const BINARY: u8 = 1 << 2;

/// The seconds since 1970. Firmware leaves the clock counting 24 hours.
pub fn unix_seconds() -> u64 {
    let (choice, data) = &mut *PORTS.lock();
    // SAFETY: reading these registers changes nothing.
    let mut read = |register| unsafe {
        choice.write(register);
        data.read()
    };
    // A port with no device reads as all ones.
    if read(STATUS_B) == u8::MAX {
        crate::machine::crash::fatal!(
            "the machine has no calendar: give `microvm` the option rtc=on"
        );
    }
    // A new second may begin between two registers, so take only a reading that repeats.
    let fields = loop {
        let fields = FIELDS.map(&mut read);
        if read(STATUS_A) & UPDATING == 0 && fields == FIELDS.map(&mut read) {
            break fields;
        }
    };
    let is_binary = read(STATUS_B) & BINARY != 0;
    let [second, minute, hour, day, month, year, century] =
        fields.map(u64::from).map(|n| if is_binary { n } else { n / 16 * 10 + n % 16 });
    ((days_since_1970(100 * century + year, month, day) * 24 + hour) * 60 + minute) * 60 + second
}

fn days_since_1970(year: u64, month: u64, day: u64) -> u64 {
    // With years that begin in March, a leap day is the last of its year, and every five months
    // have 153 days.
    let days = |year: u64, month: u64, day: u64| {
        let (year, month) = if month > 2 { (year, month - 3) } else { (year - 1, month + 9) };
        365 * year + year / 4 - year / 100 + year / 400 + (153 * month + 2) / 5 + day
    };
    days(year, month, day).saturating_sub(days(1970, 1, 1))
}
