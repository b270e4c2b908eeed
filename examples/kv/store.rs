//! The keys, and the goroutine that changes them.
//!
//! That goroutine takes all the changes that are waiting, puts them in the log as one record, and
//! only then applies them. So one flush serves many clients, and nobody reads what a crash could
//! take back. A record is the time, and then the requests as they came.

use super::log::Log;
use super::protocol::{self, Parser, Reply, Request, number};
use alloc::collections::BTreeMap;
use alloc::string::ToString;
use alloc::vec::Vec;
use alloc::{format, vec};
use burrow::chan::{self, Receiver, Sender};
use burrow::disk::Disk;
use burrow::sync::{Arc, RwLock};
use burrow::time::{SystemTime, UNIX_EPOCH};
use burrow::{go, io};

/// The most changes in one record.
const BATCH: usize = 1024;
/// The room in the log that SET leaves, so that a full store can still be emptied.
const KEPT_FOR_DELETING: usize = 4096;

/// Milliseconds since 1970.
type Time = u64;

fn now() -> Time {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as Time
}

#[derive(Default)]
struct Keys(BTreeMap<Vec<u8>, Entry>);

struct Entry {
    value: Vec<u8>,
    expires: Time,
}

/// A request that changes keys. Its lifetimes are in milliseconds.
enum Change<'a> {
    Set { key: &'a [u8], value: &'a [u8], lifetime: Option<i64> },
    Delete(&'a [Vec<u8>]),
    Expire { key: &'a [u8], lifetime: i64 },
}

impl<'a> Change<'a> {
    fn of(request: &'a Request) -> Option<Self> {
        Some(match (&request[0].to_ascii_uppercase()[..], &request[1..]) {
            (b"SET", [key, value]) => Self::Set { key, value, lifetime: None },
            (b"SET", [key, value, unit, count]) => {
                let count = number::<i64>(count).filter(|&count| count > 0)?;
                let lifetime = match &unit.to_ascii_uppercase()[..] {
                    b"EX" => count.checked_mul(1000)?,
                    b"PX" => count,
                    _ => return None,
                };
                Self::Set { key, value, lifetime: Some(lifetime) }
            }
            (b"DEL", keys @ [_, ..]) => Self::Delete(keys),
            (b"EXPIRE", [key, seconds]) => {
                Self::Expire { key, lifetime: number::<i64>(seconds)?.checked_mul(1000)? }
            }
            _ => return None,
        })
    }
}

impl Keys {
    fn apply(&mut self, request: &Request, now: Time) -> Reply {
        let expiry = |lifetime| now.saturating_add_signed(lifetime);
        match Change::of(request).expect("only changes are logged") {
            Change::Set { key, value, lifetime } => {
                let expires = lifetime.map_or(Time::MAX, expiry);
                self.0.insert(key.into(), Entry { value: value.into(), expires });
                Reply::Status("OK")
            }
            Change::Delete(keys) => {
                let removed = keys.iter().filter_map(|key| self.0.remove(key));
                Reply::Count(removed.filter(|entry| entry.expires > now).count())
            }
            Change::Expire { key, lifetime } => {
                let entry = self.0.get_mut(key).filter(|entry| entry.expires > now);
                Reply::Count(entry.map(|entry| entry.expires = expiry(lifetime)).is_some().into())
            }
        }
    }

    fn replay(&mut self, record: &[u8]) {
        let Some((&time, mut requests)) = record.split_first_chunk() else { return };
        while let Ok(Some(request)) = Parser::new(record.len()).next(&mut requests) {
            self.apply(&request, Time::from_le_bytes(time));
        }
    }

    /// Forgets what has expired, and returns a record that sets all the rest.
    fn snapshot(&mut self, now: Time) -> Vec<u8> {
        self.0.retain(|_, entry| entry.expires > now);
        let mut record = Vec::from(now.to_le_bytes());
        for (key, Entry { value, expires }) in &self.0 {
            let left = (expires - now).to_string();
            let words = [b"SET", &key[..], value, b"PX", left.as_bytes()];
            protocol::write_request(
                &words[..if *expires == Time::MAX { 3 } else { 5 }],
                &mut record,
            );
        }
        record
    }
}

type Job = (Request, Sender<Reply>);

pub struct Store {
    keys: Arc<RwLock<Keys>>,
    jobs: Sender<Job>,
}

impl Store {
    pub fn open(disk: Disk) -> io::Result<Self> {
        let mut keys = Keys::default();
        let log = Log::open(disk, |record| keys.replay(record))?;
        let (keys, (jobs, queue)) = (Arc::new(RwLock::new(keys)), chan::bounded(BATCH));
        let shared = keys.clone();
        go(move || commit_all(&queue, log, &shared));
        Ok(Self { keys, jobs })
    }

    pub fn len(&self) -> usize {
        let now = now();
        self.keys.read().0.values().filter(|entry| entry.expires > now).count()
    }

    pub fn execute(&self, request: Request) -> Reply {
        match (&request[0].to_ascii_uppercase()[..], &request[1..]) {
            (b"PING", []) => Reply::Status("PONG"),
            (b"GET", [key]) => {
                let keys = self.keys.read();
                let entry = keys.0.get(key).filter(|entry| entry.expires > now());
                Reply::Value(entry.map(|entry| entry.value.clone()))
            }
            _ if Change::of(&request).is_some() => {
                let (sender, reply) = chan::bounded(1);
                self.jobs.send((request, sender)).expect("the log's goroutine outlives the store");
                reply.recv().expect("every job gets a reply")
            }
            (b"PING" | b"GET" | b"SET" | b"DEL" | b"EXPIRE", _) => {
                Reply::Error("wrong arguments".into())
            }
            (name, _) => Reply::Error(format!("unknown command '{}'", name.escape_ascii())),
        }
    }
}

fn commit_all(queue: &Receiver<Job>, mut log: Log, keys: &RwLock<Keys>) {
    for first in queue {
        let mut jobs = vec![first];
        jobs.extend(queue.try_iter().take(BATCH - 1));
        let now = now();
        let logged = commit(&jobs, &mut log, keys, now);
        let mut keys = keys.write();
        for (request, client) in jobs {
            _ = client.send(match &logged {
                Ok(()) => keys.apply(&request, now),
                Err(error) => Reply::Error(error.to_string()),
            });
        }
    }
}

fn commit(jobs: &[Job], log: &mut Log, keys: &RwLock<Keys>, now: Time) -> io::Result<()> {
    let mut record = Vec::from(now.to_le_bytes());
    jobs.iter().for_each(|(request, _)| protocol::write_request(request, &mut record));
    let only_deletes =
        jobs.iter().all(|(request, _)| matches!(Change::of(request), Some(Change::Delete(_))));
    let needed = record.len() + if only_deletes { 0 } else { KEPT_FOR_DELETING };
    if needed >= log.room() {
        let snapshot = keys.write().snapshot(now);
        log.replace(&snapshot)?;
    }
    if needed >= log.room() {
        return Err(io::Error::other("the disk is full"));
    }
    log.append(&record)
}
