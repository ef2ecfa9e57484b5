use purlin_config::identity::Spelling;
use purlin_core::{Kind, PropertyPath, TypeToken, Urn, json};
use serde_json::{Value as Json, json};

use super::*;

const ACCOUNT: &str = "123456789012";

fn identifier() -> Identifier {
    Identifier { declarations: Declarations::new(), program_dir: "/app".into(), project: Some("demo".into()) }
}

/// A record yet to be created. `"?"` stands for an unknown value and `"#"` for a sealed one.
fn wanted(token: &str, inputs: Json) -> Record {
    let mut record =
        Record::new(Urn::from_parts("dev", "demo", token, "a"), TypeToken::parse(token).unwrap(), true);
    let mut inputs = json::decode(inputs).unwrap();
    inputs.walk_mut(&mut |value| match value.as_str() {
        Some("?") => value.kind = Kind::Unknown,
        Some("#") => value.kind = Kind::Sealed("sealed".into()),
        _ => {}
    });
    record.inputs = inputs.as_object().unwrap().clone();
    record
}

fn created(token: &str, outputs: Json) -> Record {
    let mut record = wanted(token, outputs);
    record.outputs = std::mem::take(&mut record.inputs);
    record.id = Some("id-1".into());
    record
}

fn facts(record: &Record) -> Facts {
    identifier().identify(record)
}

#[track_caller]
fn key(record: &Record) -> ObjectKey {
    facts(record).key(record).unwrap()
}

#[test]
fn every_table_reads_and_its_containers_exist() {
    for table in &table::TABLES {
        let entries = table.read().unwrap();
        assert!(!entries.is_empty());
        for (family, parts) in entries.values().flat_map(|entry| &entry.within) {
            let container = entries.values().find(|entry| entry.family == *family && entry.force.is_some());
            let rule = container.unwrap().rule.as_ref().unwrap();
            assert_eq!(parts.len(), rule.names.len().max(1), "{family}");
        }
    }
}

#[test]
fn a_name_is_the_same_before_the_create_and_in_any_spelling() {
    let function = format!("arn:aws:lambda:eu-west-1:{ACCOUNT}:function:f");
    let cases = [
        (
            "aws:s3/bucketObject:BucketObject",
            json!({"bucket": "b", "key": "/a//b"}),
            "aws:s3:BucketObjectv2",
            json!({"bucket": "b", "key": "a/b"}),
        ),
        ("aws:s3/bucketV2:BucketV2", json!({"bucket": "b"}), "aws:s3/bucket:Bucket", json!({"bucket": "b"})),
        ("aws:s3:BucketAclV2", json!({"bucket": "b"}), "aws:s3:BucketAcl", json!({"bucket": "b"})),
        ("aws:alb:TargetGroup", json!({"name": "web"}), "aws:lb:TargetGroup", json!({"name": "web"})),
        (
            "aws:route53:Record",
            json!({"zone_id": "/hostedzone/Z1", "name": "*.Example.com.", "type": "A"}),
            "aws:route53:Record",
            json!({"zoneId": "Z1", "name": "\\052.example.com", "type": "A", "setIdentifier": ""}),
        ),
        (
            "aws:lambda:Permission",
            json!({"function": function, "statementId": "s"}),
            "aws:lambda:Permission",
            json!({"function": "f", "statementId": "s", "qualifier": null}),
        ),
        (
            "aws:cloudwatch:EventRule",
            json!({"name": "r"}),
            "aws:cloudwatch:EventRule",
            json!({"name": "r", "eventBusName": "default"}),
        ),
        (
            "aws:iam:GroupMembership",
            json!({"group": "g", "users": ["u"]}),
            "aws:iam:UserGroupMembership",
            json!({"user": "U", "groups": ["g"]}),
        ),
        (
            "aws:ec2:SecurityGroupRule",
            json!({"securityGroupId": "sg", "type": "ingress", "protocol": "6", "fromPort": 0, "toPort": "9", "self": true}),
            "aws:ec2:SecurityGroupRule",
            json!({"securityGroupId": "sg", "type": "ingress", "protocol": "tcp", "fromPort": 0, "toPort": 9, "self": true,
                "sourceSecurityGroupId": "sg", "cidrBlocks": []}),
        ),
        (
            "aws:iam:AccountPasswordPolicy",
            json!({}),
            "aws:iam:AccountPasswordPolicy",
            json!({"hardExpiry": true}),
        ),
        (
            "aws:iam:AccountAlias",
            json!({"accountAlias": "a"}),
            "aws:iam:AccountAlias",
            json!({"accountAlias": "b"}),
        ),
        (
            "local:index/file:File",
            json!({"filename": "./x/../a.txt"}),
            "local:SensitiveFile",
            json!({"filename": "/app/a.txt"}),
        ),
        (
            "kubernetes:index/configMap:ConfigMap",
            json!({"metadata": [{"name": "c"}]}),
            "kubernetes:ConfigMapV1",
            json!({"metadata": {"name": "c", "namespace": "default"}}),
        ),
        (
            "kubernetes:extensions/v1beta1:Deployment",
            json!({"metadata": {"name": "d", "namespace": "n"}}),
            "kubernetes:apps/v1:Deployment",
            json!({"metadata": {"name": "d", "namespace": "n"}}),
        ),
    ];
    for (token, inputs, other_token, outputs) in cases {
        assert_eq!(key(&wanted(token, inputs)), key(&created(other_token, outputs)), "{token}");
    }
}

#[test]
fn each_part_of_a_name_tells_objects_apart() {
    let attachment = |group, policy| {
        key(&wanted("aws:iam:GroupPolicyAttachment", json!({"group": group, "policyArn": policy})))
    };
    assert_ne!(attachment("a", "one"), attachment("a", "two"));
    assert_ne!(attachment("a", "bc"), attachment("ab", "c"));
    let object = |name| key(&wanted("aws:s3:BucketObject", json!({"bucket": "b", "key": name})));
    assert_ne!(object("a"), object("a/"));
    assert_ne!(object("a"), object("A"));
}

#[test]
fn memberships_overlap_across_their_types() {
    let group = facts(&wanted("aws:iam:GroupMembership", json!({"group": "g", "users": ["ann", "bob"]})));
    let shared = |user, groups: &[&str]| {
        let other = facts(&wanted("aws:iam:UserGroupMembership", json!({"user": user, "groups": groups})));
        other.members.iter().filter(|member| group.members.contains(member)).count()
    };
    assert_eq!([shared("bob", &["g", "h"]), shared("bob", &["h"]), shared("eve", &["g"])], [1, 0, 0]);
}

#[test]
fn an_attachment_to_one_holder_is_a_member_of_one_to_many() {
    let many = json!({"policyArn": "p", "roles": ["ci", "web"], "users": ["ann"]});
    let many = facts(&wanted("aws:iam:PolicyAttachment", many));
    for (kind, name, is_member) in
        [("Role", "ci", true), ("User", "ann", true), ("Role", "ann", false), ("Group", "ci", false)]
    {
        let inputs = json!({"policyArn": "p", kind.to_lowercase(): name});
        let one = facts(&wanted(&format!("aws:iam:{kind}PolicyAttachment"), inputs));
        assert_eq!((&one.family, many.members.contains(&one.members[0])), (&many.family, is_member));
    }
}

#[test]
fn a_name_that_cannot_be_seen_is_not_made_up() {
    let records = [
        wanted("aws:s3:Bucket", json!({"bucketPrefix": "logs-"})),
        wanted("aws:s3:BucketObject", json!({"bucket": "?", "key": "k"})),
        wanted("aws:lambda:FunctionUrl", json!({"functionName": "f", "qualifier": "?"})),
        created("aws:lambda:FunctionUrl", json!({"functionName": "f", "qualifier": "#"})),
        wanted("aws:iam:UserGroupMembership", json!({"user": "u", "groups": ["a", "?"]})),
        created("kubernetes:core/v1:Secret", json!({"metadata": "#"})),
        wanted("kubernetes:core/v1:Secret", json!({"metadata": {"name": "s"}})),
    ];
    for record in records {
        assert_eq!(facts(&record).nature, Nature::Named(None), "{}", record.type_token);
    }
}

#[test]
fn each_type_has_its_nature() {
    let cases = [
        ("aws:ec2/instance:Instance", Nature::Minted),
        ("aws:ec2:EipAssociation", Nature::Unknown),
        ("acme:db:User", Nature::Unknown),
        ("random:index/randomPassword:RandomPassword", Nature::Virtual),
        ("null:index/resource:Resource", Nature::Virtual),
        ("time:index/sleep:Sleep", Nature::Virtual),
        ("pulumi:pulumi:StackReference", Nature::Virtual),
        ("command:local:Command", Nature::Virtual),
        ("kubernetes:core/v1:NamespacePatch", Nature::Part),
        ("kubernetes:index/labels:Labels", Nature::Part),
        ("kubernetes:index/manifest:Manifest", Nature::Unknown),
    ];
    for (token, nature) in cases {
        assert_eq!(facts(&wanted(token, json!({}))).nature, nature, "{token}");
    }
    let custom = wanted("kubernetes:acme.io/v1:OsPatch", json!({"kind": "OsPatch"}));
    assert_eq!(facts(&custom).nature, Nature::Named(None));
}

#[test]
fn only_an_objects_own_arn_is_its_address() {
    let arn = format!("arn:aws:sns:eu-west-1:{ACCOUNT}:t");
    let topic = facts(&created("aws:sns:Topic", json!({"name": "t", "arn": arn})));
    assert_eq!(topic.address, Some(Address::Arn(arn.clone())));
    assert_eq!((topic.account.unwrap(), topic.region.unwrap()), (ACCOUNT.into(), "eu-west-1".into()));
    assert!(facts(&created("acme:index:Thing", json!({"arn": arn}))).address.is_some());

    let mut passed_in = created("acme:index:Thing", json!({"arn": arn}));
    passed_in.inputs.insert("topic".into(), arn.as_str().into());
    let without = [
        passed_in,
        created("aws:cloudwatch:EventTarget", json!({"arn": arn})),
        created("aws:secretsmanager:SecretVersion", json!({"arn": arn})),
        created("pulumi-python:dynamic:Resource", json!({"arn": arn})),
        created("aws:sns:Topic", json!({"arn": "arn:aws:sns:eu-west-1::t"})),
    ];
    for record in without {
        assert_eq!(facts(&record).address, None, "{}", record.type_token);
    }
}

#[test]
fn a_record_set_has_one_address_with_or_without_its_zones_name() {
    let [short, full] = ["www", "www.example.com."].map(|name| {
        let outputs = json!({"zoneId": "Z1", "name": name, "fqdn": "www.example.com", "type": "A"});
        facts(&created("aws:route53:Record", outputs)).address.unwrap()
    });
    assert_eq!(short, full);
}

#[test]
fn a_stored_resource_identity_gives_the_place_and_an_address() {
    let stored = |token| {
        let identity = json!({"account_id": ACCOUNT, "region": "eu-west-1", "id": "x", "extra": null});
        let text = json!({"format": 1, "state": {}, "identity": identity}).to_string();
        facts(&created(token, json!({"__terraform": text, "role": "ci", "name": "admin"})))
    };
    let policy = stored("aws:iam:RolePolicy");
    assert_eq!((policy.reach, policy.account.unwrap()), (Reach::Account, ACCOUNT.into()));
    assert_eq!((policy.region, policy.address), (None, None));
    let unknown = stored("aws:ec2:EipAssociation");
    assert_eq!(unknown.address, Some(Address::Terraform(r#"{"id":"x"}"#.into())));
    assert_eq!(unknown.region.unwrap(), "eu-west-1");
    assert_eq!(facts(&wanted("aws:sqs:Queue", json!({"region": "us-west-2"}))).region.unwrap(), "us-west-2");
}

#[test]
fn contents_name_their_container_by_its_own_key() {
    let cases = [
        (
            created("aws:s3:Bucket", json!({"bucket": "b", "forceDestroy": true})),
            wanted("aws:s3:BucketObjectv2", json!({"bucket": "b", "key": "k"})),
        ),
        (
            created("aws:route53:Zone", json!({"forceDestroy": "#"})),
            wanted("aws:route53:Record", json!({"zoneId": "id-1"})),
        ),
        (
            created("aws:dynamodb:Table", json!({"name": "t"})),
            wanted("aws:dynamodb:TableItem", json!({"tableName": "t"})),
        ),
        (
            created("kubernetes:core/v1:Namespace", json!({"metadata": {"name": "n"}})),
            wanted("kubernetes:apps/v1:Deployment", json!({"metadata": {"namespace": "n"}})),
        ),
    ];
    for (container, content) in cases {
        assert!(facts(&container).deletes_contents);
        assert_eq!(facts(&content).containers, [key(&container)]);
    }
    assert!(
        !facts(&created("aws:s3:Bucket", json!({"bucket": "b", "forceDestroy": false}))).deletes_contents
    );
}

#[track_caller]
fn scripts(facts: Facts) -> Vec<String> {
    let Nature::Scripted(texts) = facts.nature else { panic!() };
    texts
}

#[test]
fn remote_commands_are_alike_only_on_one_host() {
    let texts = |delete: &str, host: &str, password: &str| {
        let inputs = json!({"create": "mkdir db", "delete": delete, "connection": {"host": host, "password": password}});
        scripts(facts(&wanted("command:remote:Command", inputs)))
    };
    let first = texts("rm -r db", "a", "old");
    let shared = |other: Vec<String>| other.iter().filter(|text| first.contains(text)).count();
    assert_eq!(shared(texts("rm -r db", "a", "new")), 2);
    assert_eq!(shared(texts("rm -rf db", "a", "old")), 1);
    assert_eq!(shared(texts("rm -r db", "b", "old")), 0);
}

#[test]
fn only_its_folder_and_the_variables_that_it_mentions_tell_a_command_apart() {
    let base = json!({"create": "mkdir -p $NAME", "delete": "rm -r $NAME", "environment": {"NAME": "db"}});
    let first = scripts(facts(&wanted("command:local:Command", base.clone())));
    let edits = [
        ("environment", json!({"NAME": "db", "DEBUG": "?"}), true),
        ("stdin", json!("text"), true),
        ("interpreter", json!(["bash", "-c"]), true),
        ("dir", json!("./sub/.."), true),
        ("dir", json!("sub"), false),
        ("environment", json!({"NAME": "cache"}), false),
    ];
    for (key, value, is_alike) in edits {
        let mut inputs = base.clone();
        inputs[key] = value;
        let texts = scripts(facts(&wanted("command:local:Command", inputs.clone())));
        assert_eq!(texts.iter().any(|text| first.contains(text)), is_alike, "{inputs}");
    }
    let mut kept = base;
    kept["delete"] = Json::Null;
    assert!(first.contains(&facts(&wanted("command:local:Command", kept)).members[0]));
}

#[test]
fn a_command_keeps_its_key_in_another_project_unless_it_deletes_in_its_own_folder() {
    let folders = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let kept = ["docker rm shop", "rm -r /srv/db", "./down.sh shop", "true && bash -e db/down.sh"];
    let own = ["rm -r db/*", "./down.sh db", "sudo rm ./log", "cd db && ./down.sh"];
    for (delete, is_kept) in kept.map(|text| (text, true)).into_iter().chain(own.map(|text| (text, false))) {
        let record = wanted("command:local:Command", json!({"delete": delete}));
        let [first, second] = folders.each_ref().map(|folder| {
            std::fs::create_dir_all(folder.path().join("db")).unwrap();
            Identifier { program_dir: folder.path().into(), ..identifier() }.identify(&record).key(&record)
        });
        assert_eq!(first.unwrap() == second.unwrap(), is_kept, "{delete}");
    }
}

#[test]
fn a_declaration_wins_for_the_records_that_have_its_properties() {
    let rule = |keys: &[&str]| {
        let part = |key: &&str| NamePart {
            paths: vec![PropertyPath::key(key)],
            default: None,
            spelling: Spelling::Exact,
        };
        Rule {
            kind: ObjectKind::Named,
            names: keys.iter().map(part).collect(),
            family: None,
            reach: Reach::Region,
        }
    };
    let dynamic = "pulumi-python:dynamic:Resource";
    let declarations = [
        (dynamic.to_owned(), vec![rule(&["user"]), rule(&["queue"])]),
        ("aws:ec2:Instance".to_owned(), vec![rule(&["privateIp"])]),
    ];
    let identifier = Identifier { declarations: declarations.into(), ..identifier() };
    let facts = |token, inputs| identifier.identify(&wanted(token, inputs));
    let (user, queue) = (facts(dynamic, json!({"user": "a"})), facts(dynamic, json!({"queue": "a"})));
    assert_eq!([&user.nature, &queue.nature], [&Nature::Named(Some("a".into())); 2]);
    assert_ne!(user.family, queue.family);
    assert_eq!(facts(dynamic, json!({"user": "?"})).nature, Nature::Named(None));
    assert_eq!(facts(dynamic, json!({"path": "a"})).nature, Nature::Unknown);
    let instance = facts("aws:ec2/instance:Instance", json!({"privateIp": "10.0.0.1"}));
    assert_eq!(instance.nature, Nature::Named(Some("10.0.0.1".into())));
}
