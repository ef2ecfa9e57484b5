use std::sync::Arc;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use purlin_config::StoredKey;
use purlin_config::cipher::AesCipher;
use purlin_config::yaml::Document;
use purlin_core::json::Cipher;
use purlin_core::value::properties;
use purlin_core::{Properties, PropertyPath, Result, StackRef};
use purlin_platform::Variables;
use purlin_store::{Folder, Store};

use crate::producers::Delivery;
use crate::*;

struct Fake;

impl EnvironmentHost for Fake {
    fn create_key(&self) -> Result<StoredKey> {
        Ok(StoredKey::Salt("salt".into()))
    }

    fn open_key(&self, _: &StoredKey) -> Result<Arc<dyn Cipher>> {
        Ok(Arc::new(AesCipher::new(&[7; 32])?))
    }

    fn open_key_quietly(&self, key: &StoredKey) -> Option<Arc<dyn Cipher>> {
        self.open_key(key).ok()
    }

    fn stack_outputs(&self, stack: &StackRef) -> Result<Properties> {
        Ok(properties([("name", stack.name.as_str().into()), ("next", "net/second".into())]))
    }

    fn stack_exists(&self, _: &StackRef) -> Result<bool> {
        Ok(true)
    }

    fn stack_consumers(&self) -> Result<Vec<StackConsumer>> {
        Ok(Vec::new())
    }
}

struct World(Environments, #[expect(dead_code, reason = "it is removed when dropped")] tempfile::TempDir);

impl World {
    fn with(definitions: &[(&str, &str)]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let catalog = Catalog::new(Store::Folder(Folder::new(folder.path().to_owned())));
        let variables = Variables(Default::default());
        let world = Self(
            Environments { catalog, surroundings: Box::new(Fake), variables, user: "ada".into() },
            folder,
        );
        for (name, text) in definitions.iter() {
            world.write(name, text).unwrap();
        }
        world
    }

    fn write(&self, name: &str, text: &str) -> Result<Written> {
        let document = Document::parse("file.yaml".into(), text.into())?;
        self.0.write(&Name::parse(name)?, Existence::Either, false, |draft| {
            draft.replace(&document);
            Ok(())
        })
    }

    fn open(&self, name: &str) -> Result<Evaluation> {
        self.0.reader().evaluate(&self.0.catalog.get(&Reference::parse(name)?)?, Depth::Opened)
    }

    fn json(&self, text: &str, show_secrets: bool) -> String {
        self.write("test", text).unwrap();
        self.open("test").unwrap().value.to_data(show_secrets).to_json()
    }

    fn refusal(&self, name: &str, text: &str) -> String {
        let Err(error) = self.write(name, text) else { panic!("{text} was accepted") };
        let lines = error
            .diagnostics
            .iter()
            .map(|diagnostic| format!("{:?} {}", diagnostic.site, diagnostic.message));
        Vec::from_iter(lines).join("\n")
    }
}

fn result_of(expression: &str, show_secrets: bool) -> String {
    let world = World::with(&[]);
    let known = "n: 1.10\n  list: [a, b]\n  map: {k: v, 'a.b': [1]}\n  pw: {fn::secret: hunter2}";
    world.write("test", &format!("values:\n  {known}\n  result: {expression}\n")).unwrap();
    world.open("test").unwrap().value.get("result").unwrap().to_data(show_secrets).to_json()
}

#[test]
fn expressions_give_what_they_give_in_esc() {
    for (expression, json) in [
        ("${n}", "1.10"),
        ("18446744073709551615", "18446744073709551615"),
        ("012345", r#""012345""#),
        ("v${n} $${n} $$ $n", r#""v1.10 ${n} $ $n""#),
        (r#"${map["a.b"][0]}"#, "1"),
        ("{a: 1, b: '${result.a}'}", r#"{"a":1,"b":1}"#),
        ("<${list}>", r#""<\"a\",\"b\">""#),
        ("{fn::join: ['-', '${list}']}", r#""a-b""#),
        ("{fn::split: [',', 'a,,b']}", r#"["a","","b"]"#),
        ("{fn::split: ['', 'aé']}", r#"["a","é"]"#),
        ("{fn::concat: ['${list}', [], [1]]}", r#"["a","b",1]"#),
        ("{fn::toJSON: {b: '<', a: '${n}'}}", r#""{\"a\":1.10,\"b\":\"\\u003c\"}""#),
        (r#"{fn::fromJSON: '{"a": [1e400, "\ud83d\ude00", null]}'}"#, r#"{"a":[1e400,"😀",null]}"#),
        ("{fn::toYAML: {a: b, c: ['1']}}", r#""a: b\nc:\n  - \"1\"\n""#),
        ("{fn::toBase64: {fn::fromBase64: /wA=}}", r#""/wA=""#),
        ("{fn::fromBase64: aGk=}", r#""hi""#),
        ("{fn::toString: {a: true, b: null}}", r#""\"a\"=\"true\",\"b\"=\"\"""#),
        ("{fn::validate: {schema: {type: number}, value: '${n}'}}", "1.10"),
        ("{fn::secret: 1234}", r#""1234""#),
        ("${context.currentEnvironment.name} ${context.pulumi.user.login}", r#""default/test ada""#),
        ("{fn::open: {provider: pulumi-stacks, inputs: {stacks: {}}}}", "{}"),
    ] {
        assert_eq!(result_of(expression, true), json, "{expression}");
    }
}

#[test]
fn whatever_is_made_of_a_secret_is_secret() {
    for expression in [
        "x${pw}",
        "{fn::join: ['${pw}', [a, b]]}",
        "{fn::split: [t, '${pw}']}",
        "{fn::toJSON: [['${pw}']]}",
        "{fn::toYAML: '${pw}'}",
        "{fn::toString: {a: '${pw}'}}",
        "{fn::fromBase64: {fn::toBase64: '${pw}'}}",
        "{fn::final: '${pw}'}",
        "{fn::validate: {schema: true, value: '${pw}'}}",
    ] {
        assert_eq!(result_of(expression, false), r#""[secret]""#, "{expression}");
    }
    let part = r#"{whole: {fn::fromJSON: {fn::secret: '{"a": [1]}'}}, part: '${result.whole.a[0]}'}"#;
    assert_eq!(result_of(part, false), r#"{"part":"[secret]","whole":"[secret]"}"#);
    assert_eq!(result_of("{fn::concat: [[a], ['${pw}']]}", false), r#"["a","[secret]"]"#);
}

#[test]
fn imports_merge_in_order_and_each_is_evaluated_alone() {
    let world = World::with(&[
        (
            "a",
            "values: {map: {x: 1, y: 1}, list: [1], gone: 1, host: a, url: '//${host}', root: '${context.rootEnvironment.name}'}",
        ),
        ("b", "values: {map: {y: 2, z: 2}, list: [2]}"),
        ("team/c", "values: {hidden: 3}"),
    ]);
    let own = "map: {z: 3}, gone: null, host: own, i: '${imports[\"team/c\"].hidden}${environments.default.a.host}${map.x}'";
    assert_eq!(
        world.json(&format!("imports: [a, b, {{team/c: {{merge: false}}}}]\nvalues: {{{own}}}"), true),
        r#"{"gone":null,"host":"own","i":"3a1","list":[2],"map":{"x":1,"y":2,"z":3},"root":"default/test","url":"//a"}"#
    );
    let z = world.open("test").unwrap().value.lookup(&PropertyPath::parse("map.z").unwrap().0).unwrap();
    assert_eq!(z.overridden[0].origin.as_ref().unwrap().to_string(), "default/b:1:25");
}

#[test]
fn a_final_value_stays_with_a_warning() {
    let world = World::with(&[
        ("a", "values: {m: {fn::final: {k: 1}}}"),
        ("b", "imports: [a]"),
        ("c", "values: {m: 2}"),
    ]);
    assert!(world.write("diamond", "imports: [a, b]").unwrap().warnings.is_empty());
    for text in ["imports: [a]\nvalues: {m: {k: 2}, r: '${m.k}'}", "imports: [a, c]\nvalues: {r: '${m.k}'}"] {
        assert_eq!(world.json(text, true), r#"{"m":{"k":1},"r":1}"#);
        assert_eq!(world.open("test").unwrap().warnings.len(), 1);
    }
}

#[test]
fn a_source_may_take_its_inputs_from_another_and_be_overridden() {
    let open = |stack| format!("{{fn::open::pulumi-stacks: {{stacks: {{s: {{stack: '{stack}'}}}}}}}}");
    let world = World::with(&[(
        "a",
        &format!("values:\n  one: {}\n  two: {}", open("net/first"), open("${one.s.next}")),
    )]);
    assert_eq!(
        world.json("imports: [a]\nvalues: {one: null, two: {s: {next: end}}, name: '${two.s.name}'}", true),
        r#"{"name":"second","one":null,"two":{"s":{"name":"second","next":"end"}}}"#
    );
}

#[test]
fn mistakes_have_a_line_and_a_column() {
    let world = World::with(&[("a", "values: {}"), ("b", "imports: [a]")]);
    for (text, place, message) in [
        ("values:\n  a: x ${b} y", "2:8", "unknown property `b`"),
        ("values:\n  a: ${b}\n  b: ${c[0]}\n  c: ['${a}']", "4:8", "cyclic reference: a -> b -> c[0] -> a"),
        ("imports:\n  - b", "1:11", "cyclic import: default/a -> default/b -> default/a"),
        ("imports:\n  - nobody", "2:5", "default/nobody does not exist"),
        ("imports:\n  - b: {merg: false}", "2:9", "has no `merg`"),
        ("value: {}", "1:1", "has no `value`"),
        ("values:\n  context: 1", "2:3", "reserved"),
        ("values:\n  a: ${b", "2:6", "not closed"),
        ("values:\n  a: {fn::jion: []}", "2:7", "no function `fn::jion`"),
        ("values:\n  a: {fn::join: [',', [1]]}", "2:6", "each item must be a string"),
        ("values:\n  a: {fn::secret: x, b: 1}", "2:7", "only key"),
        ("values:\n  a: {fn::secret: 'x${b}'}", "2:7", "cannot hold a reference"),
        ("values:\n  a: {fn::open::gcp-secrets: {}}", "2:7", "`gcp-secrets` is not supported"),
        ("values:\n  a: {fn::rotate::aws-iam: {}}", "2:7", "`fn::rotate::aws-iam` is not supported"),
        (
            "values:\n  a: {fn::open::aws-secrets: {get: {k: {secretID: x}}}}",
            "2:6",
            "`get.k.secretId` is missing",
        ),
        ("values:\n  a: {fn::validate: {schema: {minimum: 2}, value: 1}}", "2:6", "must be >=2"),
        ("contract: {$ref: 'file:///etc/passwd'}", "1:11", "points outside"),
        ("contract: {type: strnig}", "1:11", "schema is not valid"),
    ] {
        let refusal = world.refusal("a", text);
        assert!(refusal.contains(&format!(":{place})")) && refusal.contains(message), "{text}: {refusal}");
    }
}

#[test]
fn size_and_length_are_bounded() {
    let lines = |count, line: fn(usize) -> String| {
        format!("values:\n  v0: text\n{}", String::from_iter((1..count).map(line)))
    };
    let chain = |n: usize| format!("  v{n}: ${{v{}}}\n", (n + 1) % 2000);
    let world = World::with(&[]);
    // The stack of a test's thread is smaller than that of the program's.
    let check = move || {
        assert!(
            world
                .refusal("a", &lines(60, |n| format!("  v{n}: ['${{v{0}}}', '${{v{0}}}']\n", n - 1)))
                .contains("larger than")
        );
        assert!(
            world
                .refusal("a", &lines(40, |n| format!("  v{n}: ${{v{0}}}${{v{0}}}\n", n - 1)))
                .contains("larger than")
        );
        assert!(world.refusal("a", &lines(2000, chain)).contains("more than 400 steps"));
        let nested = format!("{}'\"'{}", "[".repeat(60), "]".repeat(60));
        assert!(
            world.refusal("a", &format!("values: {{a: {{fn::toString: {nested}}}}}")).contains("larger than")
        );
    };
    std::thread::Builder::new().stack_size(8 << 20).spawn(check).unwrap().join().unwrap();
}

#[test]
fn a_contract_judges_what_is_known_and_quotes_no_secret() {
    let world = World::with(&[]);
    let contract =
        "contract: {required: [a], properties: {a: {type: string, pattern: '^ok$'}, m: {required: [k]}}}\n";
    let with = |values: &str| format!("{contract}values: {values}");
    world.write("a", contract).unwrap();
    assert!(world.open("a").is_err());
    assert!(world.refusal("a", &with("{b: 1}")).contains("`a` is missing"));
    assert!(world.refusal("a", &with("{a: ok, m: {}}")).contains("`m.k` is missing"));
    let refusal = world.refusal("a", &with("{a: {fn::secret: hunter2}}"));
    assert!(refusal.contains("`a` does not satisfy `pattern`") && !refusal.contains("hunter2"));

    world.write("a", &with("{a: ok, m: {fn::open::pulumi-stacks: {stacks: {}}}}")).unwrap();
    assert!(world.open("a").err().unwrap().to_string().contains("`m.k` is missing"));
    assert!(world.refusal("a", contract).contains("`a` is missing"));
}

#[test]
fn a_contract_is_shared_by_name_or_as_a_value() {
    let world = World::with(&[
        ("terms/named", "contract: {required: [a]}"),
        ("terms/values", "values: {dns: {required: [a]}}"),
    ]);
    for contract in ["terms/named", "${environments.terms.values.dns}", "[a]"] {
        assert!(
            world.refusal("x", &format!("contract: {contract}\nvalues: {{b: 1}}")).contains("`a` is missing")
        );
        assert_eq!(world.json(&format!("contract: {contract}\nvalues: {{a: 1}}"), true), r#"{"a":1}"#);
    }
    world.write("test", "contract: terms/named\nvalues: {a: 1}").unwrap();
    assert!(
        world
            .refusal("terms/named", "contract: {required: [b]}")
            .contains("would break the environment default/test")
    );
    assert_eq!(world.write("y", "contract: {requried: [a]}").unwrap().warnings.len(), 1);
}

fn values() -> impl Strategy<Value = Value> {
    let text = || {
        prop_oneof![
            "(?s).{0,8}",
            r"[$\{\}a:#\n -]{0,6}",
            Just("fn::secret".to_owned()),
            Just("secure".to_owned())
        ]
    };
    let leaf = prop_oneof![
        text().prop_map(|text| Value::from(text.as_str())),
        prop::sample::select(vec!["null", "true", "1.10", "-18446744073709551615", "1e3"])
            .prop_map(|json| Value::from_json(json).unwrap()),
    ];
    leaf.prop_recursive(3, 12, 3, move |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
            prop::collection::btree_map(text(), inner.clone(), 0..3).prop_map(Value::from),
            inner.prop_map(|value| value.secret_if(true)),
        ]
    })
}

impl std::fmt::Debug for Value {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.to_data(true).to_json())
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_output_reads_back_and_makes_one_revision(value in values()) {
        let (world, name) = (World::with(&[]), Name::parse("out").unwrap());
        let outputs = [("v".to_owned(), value.clone())].into();
        let delivery = Delivery { producer: "p".into(), outputs, under: PropertyPath::default(), prefix: None, force: false };
        let deliver = || world.0.write(&name, Existence::Either, false, |draft| draft.deliver(&delivery).map(drop)).unwrap();
        prop_assert!(deliver().is_new && !deliver().is_new);
        let read = world.open("out").unwrap().value.under("v").unwrap();
        prop_assert_eq!(read.to_data(true), value.to_data(true));
        prop_assert_eq!(read.contains_secret(), value.contains_secret());
    }
}
