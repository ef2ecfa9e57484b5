//! What adapters know of the real object behind a record. The planner compares these facts, and adds none.

use std::fmt;

use async_trait::async_trait;

use crate::{Record, Result, Snapshot};

/// Whether two records stand for one object, with the reason in words for the user.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Identity {
    /// Deleting either would take the object of the other.
    Same(String),
    Different(String),
    /// There are signs of sameness, and no proof either way.
    Unsure(String),
}

/// An adapter's description of one record's object. It takes no call, and the record may be one yet to be created.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Facts {
    /// The same for all types that mean one kind of object, such as `BucketObject` and `BucketObjectv2`.
    pub family: String,
    pub nature: Nature,
    pub reach: Reach,
    /// The cloud's own name for the object, good from any account or region: an ARN, or Terraform's resource identity.
    /// Two that are equal prove sameness within a family, and two that differ prove difference.
    pub address: Option<Address>,
    /// Where the record itself says that the object is. It takes precedence over its provider's [`Location`].
    pub account: Option<String>,
    pub region: Option<String>,
    /// For a record that grants a set of things, such as memberships: each of them. Its delete takes each away.
    /// For a command without a delete: the text of [`Nature::Scripted`] that stands for its create.
    pub members: Vec<String>,
    /// The objects that it lies in, such as the folders above a file.
    pub containers: Vec<ObjectKey>,
    /// Its delete also removes all that lies in it, as with `forceDestroy`.
    pub deletes_contents: bool,
    /// The program's folder, if the name is a path from there. Other projects can learn that only from the record.
    pub folder: Option<String>,
    /// What the object got at its create and no namesake has, as Kubernetes's `uid`.
    pub serial: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Address {
    Arn(String),
    /// In a canonical spelling. It may be unique only within a [`Location`].
    Terraform(String),
}

/// How the objects of a type are told apart.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Nature {
    /// No adapter knows the type, so the engine has to ask its provider.
    #[default]
    Unknown,
    /// Certain attributes name the object, and a second create of that name is refused or overwrites the first.
    /// This has their values in a canonical spelling, or `None` while one is unknown or sealed.
    Named(Option<String>),
    /// The cloud makes up a new id at each create, and that id names the object.
    Minted,
    /// The record owns a part of an object, and its delete removes that part alone.
    Part,
    /// It exists only in the state, or its delete does nothing.
    Virtual,
    /// The user's own commands make and remove it. Two records that share one of these texts may mean one object.
    /// Other stacks are searched for the first.
    Scripted(Vec<String>),
}

/// Within what a name is unique.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Reach {
    #[default]
    Region,
    Account,
    /// Across all accounts of one service, as a bucket's name is.
    World,
}

/// A family and a name in it. Records with equal keys may be in different places. It can hold a secret.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ObjectKey {
    pub family: String,
    pub name: String,
}

impl ObjectKey {
    /// The key under which other stacks are searched for what lies in this object.
    pub fn contents(&self) -> Self {
        Self { family: format!("in {}", self.family), name: self.name.clone() }
    }
}

impl Facts {
    /// For a type that no adapter knows.
    pub fn unknown(record: &Record) -> Self {
        Self { family: record.type_token.to_string(), ..Self::default() }
    }

    /// What any other record of this object has too. `None` where there is nothing that two records could share.
    pub fn key(&self, record: &Record) -> Option<ObjectKey> {
        let name = match &self.nature {
            Nature::Named(name) => name.clone()?,
            Nature::Unknown | Nature::Minted => record.id.clone().filter(|id| !id.is_empty())?,
            Nature::Scripted(texts) => texts.first()?.clone(),
            Nature::Part | Nature::Virtual => return None,
        };
        Some(ObjectKey { family: self.family.clone(), name })
    }
}

/// Where a provider points, as far as an adapter can tell. The default says nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Location {
    /// The settings that choose the service, such as `endpoints`, in a canonical spelling. Empty text is the public cloud.
    /// `None` means that the adapter does not know the package, and so only equal settings mean the same place.
    pub service: Option<String>,
    /// The settings that choose the account, likewise. Equal ones mean one account, even if nobody knows which.
    pub credentials: String,
    pub account: Option<String>,
    /// `None` where it comes from outside the settings.
    pub region: Option<String>,
    /// The settings leave it to a file or a variable which cluster is meant. Its objects' serials can tell.
    pub is_ambient: bool,
}

/// The backend's other stacks, which may manage an object that this one is about to delete.
#[async_trait]
pub trait OtherStacks: fmt::Debug + Send + Sync {
    /// The stacks that may manage an object with one of these keys, each with its name and its state.
    /// Secrets that the keys at hand do not open stay sealed. A stack too many does no harm.
    async fn managing(&self, keys: &[ObjectKey]) -> Result<Vec<(String, Snapshot)>>;
}
