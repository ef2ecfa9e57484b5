//! Tells a file or folder that purlin made from another at the same path, as in a second checkout.
//!
//! A folder is known by its birth, which a move keeps and a copy does not. A file is known by the folder that
//! holds it, since editors save by putting a new file in place.

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use purlin_core::value::properties;
use purlin_core::{Error, Properties, Result, Snapshot, Value};
use purlin_platform::files::birth;
use purlin_platform::system::host_name;

use super::inputs::text;

/// The output that holds an [`Ownership`].
const KEY: &str = "__ownership";
const VERSION: f64 = 1.0;
/// Each checkout that writes adds a folder, and CI has a new one for each run.
const MOST_FOLDERS: usize = 16;
/// How long after a write its record may have been dated.
const DATING_DELAY: Duration = Duration::from_millis(250);
/// How far the clock that dates files may lag.
const CLOCK_TICK: Duration = Duration::from_millis(10);

#[derive(Clone, Default)]
pub struct Ownership {
    /// The absolute path of the last write.
    pub path: Option<String>,
    /// The folders that purlin made for a Directory, or wrote a File into. The latest is last.
    folders: Vec<String>,
}

impl Ownership {
    /// `None` for a record from before purlin kept this.
    pub fn stored(outputs: &Properties) -> Result<Option<Self>> {
        let Some(fields) = outputs.get(KEY).and_then(Value::as_object) else { return Ok(None) };
        if fields.get("version").and_then(Value::as_number) != Some(VERSION) {
            let error = Error::new("its record was written by a later version of purlin");
            return Err(error.hint("upgrade purlin"));
        }
        let folders = fields.get("folders").into_iter().flat_map(Value::children);
        Ok(Some(Self {
            path: text(fields, "path").map(str::to_owned),
            folders: folders.filter_map(Value::as_str).map(str::to_owned).collect(),
        }))
    }

    pub fn store(&self, outputs: &mut Properties) {
        let Some(path) = &self.path else { return };
        let folders = Vec::from_iter(self.folders.iter().map(|folder| Value::from(folder.as_str())));
        let fields =
            [("version", VERSION.into()), ("path", path.as_str().into()), ("folders", folders.into())];
        outputs.insert(KEY.into(), properties(fields).into());
    }

    pub fn covers(&self, folder: &Path) -> bool {
        fingerprint(folder).is_ok_and(|fingerprint| self.folders.contains(&fingerprint))
    }

    pub fn claim(&mut self, path: &Path, folder: &Path) -> Result<()> {
        let fingerprint = fingerprint(folder)?;
        self.folders.retain(|known| *known != fingerprint);
        self.folders.push(fingerprint);
        self.folders.drain(..self.folders.len().saturating_sub(MOST_FOLDERS));
        self.path = Some(path.to_string_lossy().into_owned());
        Ok(())
    }

    /// Where purlin wrote last, if that is not `path` and something is still there.
    pub fn elsewhere(&self, path: &Path) -> Option<&str> {
        self.path.as_deref().filter(|last| Path::new(last) != path && Path::new(last).exists())
    }
}

fn parse(time: &Option<String>) -> Option<SystemTime> {
    let nanoseconds = time.as_ref()?.parse::<jiff::Timestamp>().ok()?.as_nanosecond();
    Some(UNIX_EPOCH + Duration::from_nanos(nanoseconds.try_into().ok()?))
}

/// Device numbers are left out, because they change from one boot to the next.
fn fingerprint(folder: &Path) -> Result<String> {
    let (number, time) = birth(folder)?;
    Ok(match time.and_then(|time| time.duration_since(UNIX_EPOCH).ok()) {
        Some(time) => format!("{number}@{}", time.as_nanos()),
        None => format!("{number}@{}", host_name().display()),
    })
}

/// When purlin wrote the objects whose records have no [`Ownership`], by id.
#[derive(Default)]
pub struct WriteTimes(HashMap<String, Vec<RangeInclusive<SystemTime>>>);

impl WriteTimes {
    pub fn of(snapshot: &Snapshot) -> Self {
        let root = snapshot.records.iter().find(|record| record.urn.is_root());
        let stack_began =
            root.and_then(|root| parse(&root.created)).map_or(UNIX_EPOCH, |time| time - CLOCK_TICK);
        let mut times = Self::default();
        for record in snapshot.records.iter().filter(|record| !record.outputs.contains_key(KEY)) {
            // An update makes a file anew, but not a folder.
            let dates = match record.type_token.as_str() {
                super::FILE => [parse(&record.created), parse(&record.modified)],
                super::DIRECTORY => [parse(&record.created), None],
                _ => continue,
            };
            for date in dates.into_iter().flatten() {
                let undelayed = date - DATING_DELAY;
                // A record that was moved here may be older than the stack.
                let earliest = if stack_began < date { stack_began.max(undelayed) } else { undelayed };
                times.0.entry(record.id_or_empty().to_owned()).or_default().push(earliest..=date);
            }
        }
        times
    }

    /// Whether what is at `path` came into being at the moment that the record gives for its write.
    pub fn vouches_for(&self, id: &str, path: &Path) -> bool {
        let Some(moments) = self.0.get(id) else { return false };
        matches!(birth(path), Ok((_, Some(born))) if moments.iter().any(|moment| moment.contains(&born)))
    }
}
