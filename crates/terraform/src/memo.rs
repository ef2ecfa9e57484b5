//! Answers that hold from a preview to its update, so that the provider is not asked twice.
//!
//! Validating and upgrading depend on the request alone. A plan is kept only if it changes nothing: as in
//! Terraform, that one is final, and any other is made again just before it is applied.

use std::collections::HashMap;
use std::sync::Mutex;

use prost::Message;
use purlin_core::lock;
use sha2::{Digest, Sha256};

use crate::plugin::Call;

#[derive(Default)]
pub struct Memo(Mutex<HashMap<Question, Vec<u8>>>);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Question([u8; 32]);

impl Question {
    /// Stands for one provider with one configuration.
    pub fn scope(parts: &[&[u8]]) -> Self {
        let digest = parts.iter().fold(Sha256::new(), |digest, part| {
            digest.chain_update(part.len().to_le_bytes()).chain_update(part)
        });
        Self(digest.finalize().into())
    }

    pub fn within(scope: &Self, call: Call, request: &impl Message) -> Self {
        Self::scope(&[&scope.0, &[call as u8], &request.encode_to_vec()])
    }
}

impl Memo {
    pub(crate) fn recall<R: Message + Default>(&self, question: &Question) -> Option<R> {
        R::decode(lock(&self.0).get(question)?.as_slice()).ok()
    }

    pub(crate) fn keep(&self, question: Question, encoded_reply: Vec<u8>) {
        lock(&self.0).insert(question, encoded_reply);
    }
}
