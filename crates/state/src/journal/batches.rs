//! A journal as objects named `ID-NUMBER`, each of which can be written only once.
//!
//! A successor ends a journal by writing a seal under the next number. The seal outlives the journal, so
//! that the store refuses its writer's next batch however late that comes.

use std::collections::BTreeMap;

use purlin_core::{Result, err};
use purlin_store::{Condition, Remote};

use super::{Found, format, superseded};
use crate::layout::Keys;
use crate::lock::Lock;

pub struct Sequence {
    remote: Remote,
    /// The keys' common start.
    stem: String,
    next: usize,
    /// A batch that got no answer. It has to be settled before its number can be passed.
    doubtful: Option<Vec<u8>>,
    seal: Option<usize>,
}

impl Sequence {
    pub fn start(remote: &Remote, keys: &Keys, id: &str, header: Vec<u8>) -> Result<Self> {
        let mut sequence = Self::at(remote, keys, id, 0);
        sequence.write(header).map(|()| sequence)
    }

    fn at(remote: &Remote, keys: &Keys, id: &str, next: usize) -> Self {
        let stem = format!("{}/{id}", keys.batches());
        Self { remote: remote.clone(), stem, next, doubtful: None, seal: None }
    }

    fn key(&self, number: usize) -> String {
        format!("{}-{number:08}", self.stem)
    }

    pub fn write(&mut self, lines: Vec<u8>) -> Result<()> {
        for batch in self.doubtful.take().into_iter().chain([lines]) {
            match self.remote.put(&self.key(self.next), &batch, Condition::Absent) {
                Ok(Some(_)) => self.next += 1,
                Ok(None) => return Err(superseded()),
                Err(error) => {
                    self.doubtful = Some(batch);
                    return Err(error);
                }
            }
        }
        Ok(())
    }

    /// The header goes first. Without it, whatever a kill leaves of the rest is no journal.
    pub fn discard(self) -> Result<()> {
        self.remote.delete_all(&[self.key(0)])?;
        let rest = (1..self.next).filter(|number| Some(*number) != self.seal);
        self.remote.delete_all(&Vec::from_iter(rest.map(|number| self.key(number))))
    }

    /// The batches before the next one, or `None` if the journal has been discarded meanwhile.
    fn fetch(&self) -> Result<Option<Vec<Vec<u8>>>> {
        let batches = self.remote.get_all(&Vec::from_iter((0..self.next).map(|number| self.key(number))))?;
        if let Some(number) = batches.iter().position(Option::is_none) {
            if self.remote.get(&self.key(0))?.is_none() {
                return Ok(None);
            }
            let place = self.remote.locate(&self.key(number));
            return Err(err!("the journal lacks {place}").hint(format::REPAIR_HINT));
        }
        let batches = Vec::from_iter(batches.into_iter().flatten().map(|blob| blob.bytes));
        batches.first().map_or(Ok(()), |header| format::check_header(header, &self.place()))?;
        Ok(Some(batches))
    }

    fn place(&self) -> String {
        self.remote.locate(&format!("{}-*", self.stem))
    }

    fn found(&self, batches: &[Vec<u8>]) -> Found {
        Found { bytes: batches.concat(), place: self.place(), may_be_torn: false }
    }

    /// Returns all the batches, with any that its writer got in ahead of the seal.
    fn seal(&mut self) -> Result<Option<Vec<Vec<u8>>>> {
        if let Some(header) = self.remote.get(&self.key(0))? {
            format::check_header(&header.bytes, &self.place())?;
        }
        let seal = format::seal_line()?;
        while self.remote.put(&self.key(self.next), &seal, Condition::Absent)?.is_none() {
            self.next += 1;
        }
        self.next += 1;
        let batches = self.fetch()?;
        self.seal = batches.iter().flatten().position(|batch| format::is_seal(batch));
        Ok(batches)
    }
}

/// The numbers that exist, by journal.
fn survey(remote: &Remote, keys: &Keys) -> Result<BTreeMap<String, Vec<usize>>> {
    let mut journals: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for name in remote.list(&keys.batches())?.files {
        if let Some((id, Ok(number))) = name.rsplit_once('-').map(|(id, number)| (id, number.parse::<u32>()))
        {
            journals.entry(id.to_owned()).or_default().push(number as usize);
        }
    }
    for numbers in journals.values_mut() {
        numbers.sort_unstable();
    }
    Ok(journals)
}

/// A writer that has lost its lease can still leave a header, but never an entry.
fn the_one_with_entries<T>(mut journals: Vec<(Found, T)>) -> Result<Option<(Found, T)>> {
    if journals.len() > 1 {
        let places = Vec::from_iter(journals.iter().map(|(found, _)| found.place.as_str())).join(" and ");
        return Err(err!("the stack has several journals: {places}").hint(format::REPAIR_HINT));
    }
    Ok(journals.pop())
}

fn has_entries(batches: &[Vec<u8>]) -> bool {
    batches.iter().skip(1).any(|batch| !format::is_seal(batch))
}

pub fn read(remote: &Remote, keys: &Keys) -> Result<Option<Found>> {
    let mut journals = Vec::new();
    for (id, numbers) in survey(remote, keys)?.iter().filter(|(_, numbers)| numbers[0] == 0) {
        let sequence = Sequence::at(remote, keys, id, numbers.len());
        let batches = sequence.fetch()?.filter(|batches| has_entries(batches));
        journals.extend(batches.map(|batches| (sequence.found(&batches), ())));
    }
    Ok(the_one_with_entries(journals)?.map(|(found, ())| found))
}

/// Seals every journal, and clears away all that holds nothing.
pub fn fence_all(remote: &Remote, keys: &Keys, lock: &Lock) -> Result<Option<(Found, Sequence)>> {
    let (surveyed, mut journals) = (survey(remote, keys)?, Vec::new());
    if surveyed.values().any(|numbers| numbers[0] == 0) {
        // After a pause, what was listed could be a successor's.
        lock.confirm()?;
    }
    for (id, numbers) in surveyed {
        let mut sequence = Sequence::at(remote, keys, &id, numbers.len());
        if numbers[0] != 0 {
            sweep(&sequence, &numbers)?;
            continue;
        }
        // A seal must not fill a gap, which would hide it.
        if numbers.last() != Some(&(numbers.len() - 1)) {
            sequence.fetch()?;
        }
        match sequence.seal()? {
            Some(batches) if has_entries(&batches) => journals.push((sequence.found(&batches), sequence)),
            Some(_) => sequence.discard()?,
            None => {}
        }
    }
    the_one_with_entries(journals)
}

/// Finishes a discard that was cut short.
fn sweep(sequence: &Sequence, numbers: &[usize]) -> Result<()> {
    if numbers.len() == 1 {
        return Ok(());
    }
    let mut keys = Vec::from_iter(numbers.iter().map(|number| sequence.key(*number)));
    let batches = sequence.remote.get_all(&keys)?;
    let seal = batches.iter().position(|blob| blob.as_ref().is_some_and(|blob| format::is_seal(&blob.bytes)));
    if let Some(place) = seal {
        keys.remove(place);
    }
    sequence.remote.delete_all(&keys)
}
