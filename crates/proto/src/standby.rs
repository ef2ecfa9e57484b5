//! Processes that are started before a run needs them, so that it does not wait for their start.
//!
//! A run takes one only for exactly the command that it would have started itself, and none serves two runs.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use purlin_core::{Result, lock};
use purlin_platform::sockets;
use tempfile::TempDir;

use crate::process::{Launch, Pipes, Process};
use crate::transport::Port;

/// An idle provider can take 200 MB.
const MOST_WAITING: usize = 6;

/// What a process calls back, and so must know the address of when it starts.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Service {
    Monitor,
    Plugins,
}

pub type Spawn = fn(&Launch) -> Result<(Process, Pipes)>;

/// What waits for one run. Dropping it kills what has not been taken.
#[derive(Default)]
pub struct Standby {
    ports: Mutex<HashMap<Service, Port>>,
    sockets: Mutex<Option<Arc<TempDir>>>,
    /// `None` if a process starts as soon as it is asked for.
    deferred: Mutex<Option<Vec<(Launch, Spawn)>>>,
    waiting: Mutex<Vec<Waiting>>,
}

struct Waiting {
    launch: Launch,
    built: Option<SystemTime>,
    started: (Process, Pipes),
}

/// What waits for this run, and for the one after it.
#[derive(Clone, Default)]
pub struct Standbys {
    pub current: Arc<Standby>,
    pub next: Option<Arc<Standby>>,
}

impl Standby {
    /// For a run that is far off. Nothing starts until [`Standby::start_deferred`], so the run before it is not slowed.
    pub fn deferred() -> Self {
        Self { deferred: Mutex::new(Some(Vec::new())), ..Self::default() }
    }

    pub fn is_deferred(&self) -> bool {
        lock(&self.deferred).is_some()
    }

    pub fn start_deferred(&self) {
        let deferred = lock(&self.deferred).take();
        deferred.into_iter().flatten().for_each(|(launch, spawn)| self.start(launch, spawn));
    }

    /// The address that the run's service will have.
    pub fn address(&self, service: Service) -> Result<String> {
        let port = self.take_port(service)?;
        let address = port.address.clone();
        lock(&self.ports).insert(service, port);
        Ok(address)
    }

    pub fn take_port(&self, service: Service) -> Result<Port> {
        lock(&self.ports).remove(&service).map_or_else(Port::bind, Ok)
    }

    /// A private folder for the sockets of the run's plugins.
    pub fn socket_folder(&self) -> Result<Arc<TempDir>> {
        let mut sockets = lock(&self.sockets);
        let folder = sockets.take().map_or_else(|| sockets::folder("purlin-").map(Arc::new), Ok)?;
        Ok(sockets.insert(folder).clone())
    }

    /// A failure is left for the run to meet, if it needs the process at all.
    pub fn start(&self, launch: Launch, spawn: Spawn) {
        if let Some(deferred) = &mut *lock(&self.deferred) {
            return deferred.push((launch, spawn));
        }
        let (mut waiting, built) = (lock(&self.waiting), built(&launch));
        if waiting.len() < MOST_WAITING
            && let Ok(started) = spawn(&launch)
        {
            waiting.push(Waiting { launch, built, started });
        }
    }

    pub fn has(&self, launch: &Launch) -> bool {
        lock(&self.waiting).iter().any(|waiting| waiting.launch == *launch)
    }

    pub fn take(&self, launch: &Launch) -> Option<(Process, Pipes)> {
        let mut waiting = lock(&self.waiting);
        let place = waiting.iter().position(|waiting| waiting.launch == *launch)?;
        let taken = waiting.remove(place);
        (taken.built == built(launch) && !taken.started.0.has_ended()).then_some(taken.started)
    }

    pub fn take_or_spawn_plugin(&self, launch: &Launch) -> Result<(Process, Pipes)> {
        self.take(launch).map_or_else(|| launch.spawn_plugin(), Ok)
    }
}

fn built(launch: &Launch) -> Option<SystemTime> {
    launch.program.metadata().ok()?.modified().ok()
}
