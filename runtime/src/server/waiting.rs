//! Bounds the calls that wait for an answer, on every revision.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use crate::{Caller, Error, code, lock};

/// A call with large arguments takes several places, so that their bytes are bounded too.
const PLACES: usize = 4096;
const BYTES_PER_PLACE: usize = 64 << 10;
const PLACES_PER_CALLER: usize = 256;
/// Once half of the places are taken, so that a few callers cannot take them all.
const PLACES_PER_CALLER_WHEN_CROWDED: usize = 8;

#[derive(Default)]
pub(crate) struct WaitingRoom(Mutex<Occupancy>);

#[derive(Default)]
struct Occupancy {
    total: usize,
    by_caller: HashMap<String, usize>,
}

/// Held while a call waits.
pub(crate) struct Seat {
    room: Arc<WaitingRoom>,
    caller: String,
    places: usize,
}

impl WaitingRoom {
    pub(crate) fn enter(self: &Arc<Self>, caller: &Caller, weight: usize) -> Option<Seat> {
        let caller = caller.id();
        let places = PLACES_PER_CALLER.min(1 + weight / BYTES_PER_PLACE);
        let mut occupancy = lock(&self.0);
        let total = occupancy.total + places;
        let share = if total > PLACES / 2 {
            PLACES_PER_CALLER_WHEN_CROWDED
        } else {
            PLACES_PER_CALLER
        };
        let own = occupancy.by_caller.get(caller).unwrap_or(&0) + places;
        if total > PLACES || own > share {
            return None;
        }
        occupancy.total = total;
        occupancy.by_caller.insert(caller.to_owned(), own);
        Some(Seat {
            room: Arc::clone(self),
            caller: caller.to_owned(),
            places,
        })
    }

    pub(crate) fn full() -> Error {
        Error::new(
            code::BUSY,
            "Too many calls are waiting for an answer, so this question was not put",
        )
        .with_hint("Answer the open questions. A write may have done part of its work.")
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        let mut occupancy = lock(&self.room.0);
        occupancy.total -= self.places;
        match occupancy.by_caller.get_mut(&self.caller) {
            Some(own) if *own > self.places => *own -= self.places,
            _ => drop(occupancy.by_caller.remove(&self.caller)),
        }
    }
}
