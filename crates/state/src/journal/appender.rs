//! Appends to a journal from a thread of its own. Whoever is waiting when a flush starts shares it.

use std::sync::mpsc::{self, Receiver, Sender, TryRecvError};
use std::sync::{Arc, Mutex};
use std::thread::Thread;
use std::time::Duration;

use async_trait::async_trait;
use purlin_core::journal::{Effect, Entry, Journal};
use purlin_core::json::{Cipher, Secrets};
use purlin_core::{Context, Error, Result, lock};
use tokio::sync::oneshot;

use super::Log;
use super::format::{self, Header};

/// For how long entries gather while nobody waits for them.
const PAUSE: Duration = Duration::from_millis(50);

pub struct Appender {
    requests: Sender<Request>,
    thread: Thread,
}

/// A journal that is being written, as its appender and the stack's writer share it.
pub struct OpenJournal {
    pub header: Header,
    pub log: Option<Log>,
    /// How many entries are durable.
    pub durable: usize,
    /// The lines of those after them.
    pub at_risk: Vec<Vec<u8>>,
    /// How many of those the log has been given.
    written: usize,
}

enum Request {
    Append(Entry),
    Flush(oneshot::Sender<Result<()>>),
}

impl OpenJournal {
    pub fn new(header: Header, log: Log) -> Self {
        Self { header, log: Some(log), durable: 0, at_risk: Vec::new(), written: 0 }
    }

    /// An entry that nobody waits for goes to a file, but is not worth a request of its own.
    fn write(&mut self, sync: bool) -> Result<()> {
        let log = self.log.as_mut().ok_or_else(|| Error::new("the journal is closed"))?;
        if self.at_risk.is_empty() || !(sync || matches!(log, Log::File { .. })) {
            return Ok(());
        }
        log.write(self.at_risk[self.written..].concat(), sync)?;
        self.written = self.at_risk.len();
        if sync {
            self.durable += std::mem::take(&mut self.written);
            self.at_risk.clear();
        }
        Ok(())
    }
}

impl Appender {
    pub(crate) fn start(journal: Arc<Mutex<OpenJournal>>, cipher: Arc<dyn Cipher>) -> Result<Self> {
        let (requests, inbox) = mpsc::channel();
        let builder = std::thread::Builder::new().name("journal".into());
        let serving = builder.spawn(move || serve(&inbox, &journal, cipher.as_ref()))?;
        Ok(Self { requests, thread: serving.thread().clone() })
    }
}

#[async_trait]
impl Journal for Appender {
    fn append(&self, entry: Entry) {
        // If the thread is gone, the next flush says so.
        _ = self.requests.send(Request::Append(entry));
    }

    async fn flush(&self) -> Result<()> {
        let (reply, answer) = oneshot::channel();
        _ = self.requests.send(Request::Flush(reply));
        self.thread.unpark();
        answer.await.map_err(|_| Error::new("the journal's writer has stopped"))?
    }
}

fn serve(inbox: &Receiver<Request>, journal: &Mutex<OpenJournal>, cipher: &dyn Cipher) {
    // After one failure nothing more is written: an entry behind a gap would be misread.
    let (mut encoding, mut writing) = (Ok(()), Ok(()));
    let mut is_key_proved = false;
    loop {
        let first = match inbox.try_recv() {
            Ok(first) => first,
            Err(TryRecvError::Empty) => {
                std::thread::park_timeout(PAUSE);
                continue;
            }
            Err(TryRecvError::Disconnected) => return,
        };
        let (mut journal, mut waiting) = (lock(journal), Vec::new());
        for request in [first].into_iter().chain(inbox.try_iter()) {
            match request {
                Request::Append(entry) => {
                    // Failing to store a provider's first secret would come after the object had been made.
                    if !is_key_proved && entry.iter().any(|effect| matches!(effect, Effect::Begin(_))) {
                        (encoding, is_key_proved) = (encoding.and(cipher.encrypt("").map(drop)), true);
                    }
                    let line = encoding.and_then(|()| format::entry_line(&entry, Secrets::Encrypted(cipher)));
                    encoding = line.map(|line| journal.at_risk.push(line));
                }
                Request::Flush(reply) => waiting.push(reply),
            }
        }
        writing = writing.and_then(|()| journal.write(!waiting.is_empty()));
        drop(journal);
        let health = encoding.clone().and(writing.clone()).context("cannot write the journal");
        let hint = "no further step was started; run again when the backend can be written";
        let health = health.map_err(|error| error.hint(hint));
        for reply in waiting {
            _ = reply.send(health.clone());
        }
    }
}
