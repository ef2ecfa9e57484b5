use std::collections::{BTreeMap, BTreeSet};

use purlin::builtin::exec::{Command, CommandArgs};
use purlin::builtin::random::{Password, PasswordArgs};
use purlin::mocks::Mocks;
use purlin::{Context, Json, Options, Output, Provider, Resource, StackReference, json, list, map};

fn names<const N: usize>(names: [&str; N]) -> BTreeSet<String> {
    names.map(str::to_owned).into()
}

fn error_of(mocks: Mocks, program: impl FnOnce(&Context) -> purlin::Result) -> String {
    mocks.run(program).unwrap_err().to_string()
}

fn echo(ctx: &Context, name: &str, text: impl purlin::Input<String>) -> Command {
    Command::new(ctx, name, CommandArgs::new().create(text))
}

type Combine = fn(&Output<String>, &Output<String>) -> Output<String>;

const COMBINES: [Combine; 5] = [
    |a, b| purlin::format!("{}{}", a, b),
    |a, b| a.zip(b).map(|(a, b)| a + &b),
    |a, b| Output::all([a.clone(), b.clone()]).map(|both| both.concat()),
    |a, b| a.zip(b).map_async(async |(a, b)| Ok(a + &b)),
    |a, b| {
        let b = b.clone();
        a.and_then(move |a| b.map(|b| a + &b))
    },
];

#[test]
fn every_way_of_combining_keeps_secrecy_dependencies_and_unknowns() {
    for (combine, is_preview) in COMBINES.into_iter().flat_map(|own| [(own, false), (own, true)]) {
        let known =
            if is_preview { json!({ "stdout": "a" }) } else { json!({ "stdout": "a", "result": "b" }) };
        let outputs = move |_: &_| Ok(known.clone());
        let deployed = Mocks::new().preview(is_preview).resources(outputs).run(|ctx| {
            let password = Password::new(ctx, "password", PasswordArgs::new());
            Ok(echo(ctx, "user", combine(&echo(ctx, "plain", "").stdout(), &password.result())))
        });
        let user = deployed.unwrap().resource("user").clone();
        assert_eq!(user.inputs["create"], if is_preview { Json::Null } else { "ab".into() });
        assert_eq!(user.dependencies, names(["password", "plain"]));
        assert_eq!(user.secret_inputs, names(["create"]));
    }
}

#[test]
fn collections_take_values_and_outputs_and_none_is_left_out() {
    let deployed = Mocks::new().run(|ctx| {
        let id = echo(ctx, "first", "").id();
        let args =
            CommandArgs::new().environment(map! { "A" => "a", "B" => id.secret(), "C" => None::<&str> });
        Ok(Command::new(
            ctx,
            "second",
            args.interpreter(list!["sh", &id]).triggers([1, 2]).dir(None::<String>),
        ))
    });
    let second = deployed.unwrap().resource("second").clone();
    let environment = json!({ "A": "a", "B": "first-id" });
    assert_eq!(
        second.inputs,
        json!({ "environment": environment, "interpreter": ["sh", "first-id"], "triggers": [1, 2] })
    );
    assert_eq!(second.secret_inputs, names(["environment"]));
}

#[test]
fn a_setting_is_read_as_the_type_that_is_wanted() {
    #[derive(Debug, PartialEq, serde::Deserialize)]
    struct Size {
        nodes: u8,
    }
    let mocks = Mocks::new().config("digits", "0123").config("count", 3).config("aws:region", "north");
    let deployed = mocks.config("size", json!({ "nodes": 2 })).run(|ctx| {
        let config = ctx.config();
        assert_eq!(
            (config.require::<String>("digits")?, config.require::<String>("count")?),
            ("0123".into(), "3".into())
        );
        assert_eq!((config.require::<u8>("count")?, config.require::<Size>("size")?), (3, Size { nodes: 2 }));
        assert_eq!(
            (config.require::<String>("size")?, config.get::<bool>("absent")?),
            (r#"{"nodes":2}"#.into(), None)
        );
        config.require::<String>("aws:region")
    });
    assert_eq!(deployed.unwrap().returned, "north");
}

#[test]
fn a_secret_is_in_no_error_log_or_debug_text() {
    let mocks = || Mocks::new().secret_config("key", "s3cr3t");
    assert!(
        error_of(mocks(), |ctx| ctx.config().require::<String>("key").map(drop)).contains("require_secret")
    );
    let misfit = error_of(mocks(), |ctx| ctx.config().require_secret::<u8>("key").map(drop));
    assert_eq!(misfit, "the setting `key` cannot be read as `u8`");
    let deployed = mocks().run(|ctx| {
        let key = ctx.config().require_secret::<String>("key")?;
        ctx.info(purlin::format!("it is {}", key));
        Ok(format!("{key:?}"))
    });
    let deployed = deployed.unwrap();
    assert_eq!((deployed.logs, deployed.returned.as_str()), (vec!["[secret]".into()], "Output(..)"));
}

#[test]
fn a_function_waits_for_what_does_not_exist_yet() {
    let run = |is_preview| {
        let mocks = Mocks::new().preview(is_preview).functions(|_, arguments| Ok(arguments.clone()));
        let deployed = mocks.run(|ctx| {
            let after = Options::new().depends_on(&echo(ctx, "first", ""));
            Ok(ctx.invoke::<BTreeMap<String, u8>>("lab:index:echo", map! { "a" => 1 }, after))
        });
        deployed.map(|own| own.value(&own.returned)).unwrap()
    };
    assert_eq!((run(true), run(false)), (None, Some([("a".into(), 1)].into())));
}

#[test]
fn a_child_can_depend_on_its_own_component() {
    let deployed = Mocks::new().run(|ctx| {
        let group = ctx.component("demo:index:Group", "group", Options::new());
        echo(&group, "first", "");
        Ok(Command::with_options(
            &group,
            "second",
            CommandArgs::new(),
            Options::new().depends_on(group.resource()),
        ))
    });
    let second = deployed.unwrap().resource("second").clone();
    assert_eq!((second.parent.as_deref(), second.dependencies), (Some("group"), names(["first"])));
}

#[test]
fn mistakes_are_named() {
    let wrong_provider = error_of(Mocks::new(), |ctx| {
        let other = Provider::new(ctx, "gcp", "other", map! {}, Options::new());
        Resource::new(ctx, "aws:s3/bucket:Bucket", "logs", map! {}, Options::new().provider(&other));
        Ok(())
    });
    assert_eq!(
        wrong_provider,
        "`logs` (aws:s3/bucket:Bucket): its provider is one for `gcp`, and not for `aws`"
    );
    let missing = error_of(Mocks::new().stack_outputs("other", json!({})), |ctx| {
        StackReference::new(ctx, "other").output::<String>("url");
        Ok(())
    });
    assert_eq!(missing, "the stack other has no output `url`");
    let too_large = error_of(Mocks::new(), |ctx| {
        ctx.export("id", u64::MAX);
        Ok(())
    });
    assert!(too_large.contains("pass it as text"));
}

#[test]
fn a_long_chain_does_not_overflow_the_stack() {
    let deployed =
        Mocks::new().run(|_| Ok((0..50_000).fold(Output::new(0), |sum, _| sum.map(|own| own + 1)))).unwrap();
    assert_eq!(deployed.value(&deployed.returned), Some(50_000));
}

#[test]
fn a_value_that_would_be_misread_is_refused() {
    let importing = |id: fn() -> Output<&'static str>| {
        error_of(Mocks::new(), |ctx| {
            Password::with_options(ctx, "a", PasswordArgs::new(), Options::new().import(id()));
            Ok(())
        })
    };
    assert!(importing(|| Output::new("")).ends_with("the id is empty"));
    assert!(importing(|| Output::new("s3cr3t").secret()).contains("stored in clear"));
    let not_a_number = error_of(Mocks::new(), |ctx| {
        ctx.export("ratio", f64::NAN);
        Ok(())
    });
    assert_eq!(not_a_number, "an input cannot be NaN");
}
