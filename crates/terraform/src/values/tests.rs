//! Takes random values to Terraform's form and back, for every type of the real providers.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use purlin_core::asset::{Asset, AssetSource};
use purlin_core::{Events, Kind, Properties, Value};

use super::{Inward, Outward};
use crate::cty::{json, msgpack};
use crate::package::{Definition, Package, Sort};
use crate::shape::{Field, Scalar, Type};
use crate::{Options, Runner, Search};

const ROUNDS: usize = 3;

#[tokio::test]
async fn values_survive_the_way_to_a_provider_and_back() {
    let mut dice = Dice(TestRng::from_seed(RngAlgorithm::ChaCha, &[1; 32]));
    let mut types = 0;
    for name in ["aws", "kubernetes", "local", "postgresql", "random", "time", "tls"] {
        let package = load(name).await;
        round_trip(&package.config, &mut dice);
        for sort in [Sort::Resource, Sort::Function] {
            for token in package.tokens(sort).listed() {
                let definition = package.require(sort, &token).unwrap();
                for _ in 0..ROUNDS {
                    round_trip(&definition, &mut dice);
                }
                types += 1;
            }
        }
    }
    assert!(types > 2400, "{types}");
}

async fn load(name: &str) -> Arc<Package> {
    let tools = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../.tools");
    let cache = tempfile::tempdir().unwrap();
    let search = Search { folders: vec![tools.join("conda/plugins")], ..Search::default() };
    let installed = search.find(name, None, None).unwrap().expect("dev/provision.py installs the providers");
    let options = Options {
        verbosity: 0,
        identify: Arc::new(purlin_core::identity::Facts::unknown),
        exported: Vec::new(),
        program_dir: cache.path().into(),
        cache: cache.path().into(),
        start_timeout: Duration::from_secs(120),
        environment: Default::default(),
        memo: Default::default(),
        standbys: Default::default(),
        write_asset: Arc::new(|_, _| unreachable!("nothing is applied")),
    };
    let runner = Runner::new(options, Events::new(drop));
    let package = runner.package(name, &installed).await.unwrap();
    runner.shut_down().await;
    package
}

fn round_trip(Definition { type_name, r#type, .. }: &Definition, dice: &mut Dice) {
    let inputs = dice.object(r#type.fields(), 0);
    let mut place = |asset: &Value, _| match &asset.kind {
        Kind::Asset(asset) => Ok(format!("asset {}", asset.hash.as_ref().unwrap())),
        _ => unreachable!("only assets are made"),
    };
    let config = Inward::new(type_name, "the provider", &mut place).convert(r#type, &inputs).unwrap();
    assert_eq!(msgpack::decode(&msgpack::encode(&config), r#type).unwrap(), config, "{type_name}");
    let state = config.without_unknowns();
    assert_eq!(json::decode(&serde_json::to_vec(&state).unwrap(), r#type).unwrap(), state, "{type_name}");

    let outputs =
        Outward { recall_asset: &|path| path.strip_prefix("asset ").map(asset) }.convert(r#type, &config);
    assert_eq!(plain(r#type, &outputs.into()), plain(r#type, &inputs.into()), "{type_name}");
}

fn asset(hash: &str) -> Value {
    Asset { hash: Some(hash.into()), source: AssetSource::Text(hash.into()) }.into()
}

/// A value as text, without what the way there and back may change: secrecy, absent blocks, and the order of sets.
fn plain(r#type: &Type, value: &Value) -> String {
    match (&value.kind, r#type) {
        (Kind::Array(items), _) => {
            let mut items: Vec<_> =
                items.iter().enumerate().map(|(index, item)| plain(r#type.item(index), item)).collect();
            if matches!(r#type, Type::Set(_)) {
                items.sort();
                items.dedup();
            }
            format!("[{}]", items.join(","))
        }
        (Kind::Object(members), Type::Object(fields)) => {
            let member = |(name, member): (&String, &Value)| {
                let field = fields.iter().find(|field| field.name == *name).unwrap();
                let text = plain(if field.single { field.r#type.item(0) } else { &field.r#type }, member);
                let is_absent = member.is_null() || (field.is_block() && text == "[]");
                (!is_absent).then(|| format!("{name}={text}"))
            };
            format!("({})", members.iter().filter_map(member).collect::<Vec<_>>().join(","))
        }
        (Kind::Object(entries), _) => entries
            .iter()
            .map(|(key, entry)| format!("{{{key:?}:{}}}", plain(r#type.entry(key), entry)))
            .collect(),
        (kind, _) => format!("{kind:?}"),
    }
}

struct Dice(TestRng);

impl Dice {
    fn below(&mut self, limit: usize) -> usize {
        self.0.next_u32() as usize % limit
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    /// Fewer fields are set further down, since some types nest by the thousand.
    fn object(&mut self, fields: &[Field], depth: usize) -> Properties {
        let mut object = Properties::new();
        for field in fields.iter().filter(|field| field.is_settable() && !field.write_only) {
            if self.below(depth / 2 + 2) == 0 {
                let shown = if field.single { field.r#type.item(0) } else { &field.r#type };
                object.insert(field.name.clone(), self.value(shown, field, depth + 1));
            }
        }
        object
    }

    fn value(&mut self, r#type: &Type, field: &Field, depth: usize) -> Value {
        match (r#type, field.scalar) {
            _ if self.below(25) == 0 => Value::unknown(),
            (Type::Object(fields), _) => self.object(fields, depth).into(),
            (Type::List(item) | Type::Set(item), _) => {
                (0..self.below(3)).map(|_| self.value(item, field, depth)).collect::<Vec<_>>().into()
            }
            (Type::Tuple(items), _) => {
                items.iter().map(|item| self.value(item, field, depth)).collect::<Vec<_>>().into()
            }
            (Type::Map(item), _) => {
                let keys = ["snake_case", "camelCase", "a.b/c"].into_iter().take(self.below(4));
                keys.map(|key| (key.to_owned(), self.value(item, field, depth)))
                    .collect::<Properties>()
                    .into()
            }
            (Type::Dynamic, _) => {
                let any = || Box::new(Type::Dynamic);
                let types = [Type::String, Type::Number, Type::Bool, Type::List(any()), Type::Map(any())];
                let choice = self.below(if depth < 4 { 5 } else { 3 });
                self.value(&types[choice], field, depth + 1)
            }
            _ if field.asset.is_some() => asset(self.pick(&["1f", "2e"])),
            (_, Some(Scalar::Boolean)) | (Type::Bool, None) => self.pick(&[true, false]).into(),
            (_, Some(Scalar::Number)) | (Type::Number, None) => {
                self.pick(&[0.0, 1.0, -7.0, 0.1, 1.5, 65536.0, 1e21, 9007199254740992.0, 1e-9]).into()
            }
            _ => self.pick(&["", "true", "12", "a \"b\"\n", "é ☃", "${x}"]).into(),
        }
    }
}
