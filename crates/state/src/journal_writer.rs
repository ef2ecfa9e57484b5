//! Appends to a journal from a thread of its own. Whoever is waiting when a flush starts shares it.

use std::io::Write;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};

use async_trait::async_trait;
use purlin_core::journal::{Entry, Journal};
use purlin_core::json::{Cipher, Secrets};
use purlin_core::{Error, Result};
use tokio::sync::oneshot;

use crate::journal;

pub struct FileJournal {
    requests: Sender<Request>,
}

enum Request {
    Append(Entry),
    Flush(oneshot::Sender<Result<()>>),
}

impl FileJournal {
    pub(crate) fn start(file: fs_err::File, cipher: Arc<dyn Cipher>) -> Result<Self> {
        let (requests, inbox) = mpsc::channel();
        std::thread::Builder::new()
            .name("journal".into())
            .spawn(move || serve(&inbox, file, cipher.as_ref()))?;
        Ok(Self { requests })
    }
}

#[async_trait]
impl Journal for FileJournal {
    fn append(&self, entry: Entry) {
        // If the thread is gone, the next flush says so.
        _ = self.requests.send(Request::Append(entry));
    }

    async fn flush(&self) -> Result<()> {
        let (reply, answer) = oneshot::channel();
        _ = self.requests.send(Request::Flush(reply));
        answer.await.map_err(|_| Error::new("the journal's writer has stopped"))?
    }
}

fn serve(inbox: &Receiver<Request>, mut file: fs_err::File, cipher: &dyn Cipher) {
    // After one failure nothing more is written: an entry behind a gap would be misread.
    let mut health = Ok(());
    while let Ok(first) = inbox.recv() {
        let (mut entries, mut waiting) = (Vec::new(), Vec::new());
        for request in [first].into_iter().chain(inbox.try_iter()) {
            match request {
                Request::Append(entry) => entries.push(entry),
                Request::Flush(reply) => waiting.push(reply),
            }
        }
        health = health.and_then(|()| {
            write_batch(&mut file, &entries, !waiting.is_empty(), cipher).map_err(|error| {
                error
                    .context("cannot write the journal")
                    .hint("no further step was started; free some space and run again")
            })
        });
        waiting.into_iter().for_each(|reply| _ = reply.send(health.clone()));
    }
}

fn write_batch(file: &mut fs_err::File, entries: &[Entry], sync: bool, cipher: &dyn Cipher) -> Result<()> {
    let lines = entries.iter().map(|entry| journal::entry_line(entry, Secrets::Encrypted(cipher)));
    file.write_all(&lines.collect::<Result<Vec<_>>>()?.concat())?;
    if sync {
        file.sync_data()?;
    }
    Ok(())
}
