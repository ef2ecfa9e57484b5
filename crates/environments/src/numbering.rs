//! Which numbers an environment's revisions have.
//!
//! Every file under a name has a serial that never comes again, and a revision's number is that serial. So a pin cannot
//! come to mean other values, even if the environment is removed and made again.

use serde::{Deserialize, Serialize};

/// The same for all the revisions from an environment's creation to its removal.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Numbering {
    /// The serials up to this one belong to removed environments of the same name.
    removed: u64,
    /// Version 1 of the format counted from 1 again after a removal. This many revisions keep the numbers that it gave.
    recounted: u64,
}

impl Numbering {
    pub(crate) fn starting_at(serial: u64) -> Self {
        Self { removed: serial.saturating_sub(1), recounted: 0 }
    }

    /// For a revision in version 1 of the format, which stores no numbering.
    pub(crate) fn of_version_1(serial: u64, number: u64) -> Self {
        let removed = serial.saturating_sub(number);
        Self { removed, recounted: if removed == 0 { 0 } else { number } }
    }

    pub(crate) fn first_serial(self) -> u64 {
        self.removed.saturating_add(1)
    }

    /// `None` for a file of a removed environment.
    pub(crate) fn number_of(self, serial: u64) -> Option<u64> {
        match serial.saturating_sub(self.removed) {
            0 => None,
            place if place <= self.recounted => Some(place),
            _ => Some(serial),
        }
    }

    /// `None` for a number that this environment has skipped.
    pub(crate) fn serial_of(self, number: u64) -> Option<u64> {
        let serial = if number <= self.recounted { self.removed.saturating_add(number) } else { number };
        (self.number_of(serial) == Some(number)).then_some(serial)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn numbers(numbering: Numbering, last_serial: u64) -> Vec<u64> {
        let numbers = Vec::from_iter((0..=last_serial).filter_map(|serial| numbering.number_of(serial)));
        for number in 0..=last_serial {
            let found = numbering.serial_of(number).and_then(|serial| numbering.number_of(serial));
            assert_eq!(found, numbers.contains(&number).then_some(number));
        }
        numbers
    }

    #[test]
    fn a_new_name_counts_from_one() {
        assert_eq!(numbers(Numbering::starting_at(1), 3), [1, 2, 3]);
        assert_eq!(Numbering::of_version_1(3, 3), Numbering::starting_at(1));
    }

    #[test]
    fn a_name_that_was_removed_counts_on() {
        assert_eq!(numbers(Numbering::starting_at(4), 6), [4, 5, 6]);
    }

    #[test]
    fn numbers_from_version_1_stay_and_later_ones_are_new() {
        assert_eq!(numbers(Numbering::of_version_1(8, 2), 10), [1, 2, 9, 10]);
        assert_eq!(numbers(Numbering::of_version_1(6, 4), 7), [1, 2, 3, 4, 7]);
    }
}
