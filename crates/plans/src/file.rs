//! A plan's file: purlin's or Pulumi's, bare or signed.

use std::path::Path;

use purlin_config::text;
use purlin_core::{Context, Error, Result, err};
use serde_json::Value as Json;

use crate::document::FORMAT;
use crate::envelope::Envelope;
use crate::{Plan, PrivateKey, PublicKey, digests, pulumi};

const PAYLOAD_TYPE: &str = "application/vnd.purlin.plan+json";

pub struct PlanFile {
    pub plan: Plan,
    /// The keys whose signatures hold, whether or not anyone trusts them.
    pub signers: Vec<PublicKey>,
    /// Without its envelope.
    pub payload: Vec<u8>,
    envelope: Envelope,
}

impl PlanFile {
    pub fn read(path: &Path) -> Result<Self> {
        Self::parse(&fs_err::read(path)?).with_context(|| format!("cannot use the plan {}", path.display()))
    }

    /// What is signed is parsed only once its signatures have been checked.
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let outer = parse_json(bytes)?;
        if outer.get("payload").is_none() && outer.get("signatures").is_none() {
            let envelope = Envelope::around(PAYLOAD_TYPE, bytes);
            let plan = plan_in(outer)?;
            return Ok(Self { plan, signers: Vec::new(), payload: bytes.to_vec(), envelope });
        }
        let envelope: Envelope =
            serde_json::from_value(outer).map_err(|error| err!("its envelope is malformed: {error}"))?;
        let (payload, signers) =
            envelope.open(PAYLOAD_TYPE).map_err(|error| error.hint("make and sign a new plan"))?;
        Ok(Self { plan: plan_in(parse_json(&payload)?)?, signers, payload, envelope })
    }

    /// The same before and after signing.
    pub fn digest(&self) -> String {
        digests::of_bytes(&self.payload)
    }

    /// Returns the file's new text.
    pub fn signed(mut self, key: &PrivateKey) -> Result<String> {
        self.envelope.sign(&self.payload, key);
        serde_json::to_string(&self.envelope).map_err(|error| Error::new(error.to_string()))
    }
}

fn parse_json(bytes: &[u8]) -> Result<Json> {
    serde_json::from_str(&text::decode(bytes)?).map_err(|error| err!("it is not JSON: {error}"))
}

fn plan_in(json: Json) -> Result<Plan> {
    if json["format"] == FORMAT {
        Plan::from_json(json)
    } else if json.get("resourcePlans").is_some() {
        pulumi::convert(json)
    } else {
        Err(Error::new("it is not a plan").hint("`purlin preview --save-plan FILE` writes one"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Operation;

    #[test]
    fn no_byte_of_a_signed_plan_can_change() {
        let scope = crate::Scope { stack: "dev".into(), variants: Vec::new() };
        let plan = Plan::new(Operation::Update, String::new(), Some(scope), Default::default(), Vec::new());
        let (key, pem) = PrivateKey::generate().unwrap();
        let bare = PlanFile::parse(plan.to_json().unwrap().as_bytes()).unwrap();
        let signed = bare.signed(&PrivateKey::parse(&pem).unwrap()).unwrap().into_bytes();
        assert_eq!(PlanFile::parse(&signed).unwrap().signers, [key.public()]);
        for place in 0..signed.len() {
            let mut changed = signed.clone();
            changed[place] ^= 1;
            assert!(PlanFile::parse(&changed).is_err(), "byte {place}");
        }
    }
}
