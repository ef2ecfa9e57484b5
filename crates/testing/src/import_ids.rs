//! The ids by which providers import objects, for looking one up before it exists.
//!
//! A read by a wrong id finds nothing, which would pass for proof. So only the types listed here are looked up.

use purlin_core::identity::{Facts, Reach};
use purlin_core::{Record, Value};

/// By family. A part in braces is an input.
const IDS: [(&str, &[&str]); 21] = [
    ("aws_cloudwatch_log_group", &["{name}"]),
    ("aws_db_instance", &["{identifier}"]),
    ("aws_db_subnet_group", &["{name}"]),
    ("aws_dynamodb_table", &["{name}"]),
    ("aws_ecr_repository", &["{name}"]),
    ("aws_eks_cluster", &["{name}"]),
    ("aws_iam_account_password_policy", &["iam-account-password-policy"]),
    ("aws_iam_group", &["{name}"]),
    ("aws_iam_instance_profile", &["{name}"]),
    ("aws_iam_role", &["{name}"]),
    ("aws_iam_role_policy", &["{role}", ":", "{name}"]),
    ("aws_iam_user", &["{name}"]),
    ("aws_key_pair", &["{keyName}"]),
    ("aws_kms_alias", &["{name}"]),
    ("aws_lambda_function", &["{name}"]),
    ("aws_rds_cluster", &["{clusterIdentifier}"]),
    ("aws_s3_bucket", &["{bucket}"]),
    ("aws_s3_object", &["{bucket}", "/", "{key}"]),
    ("aws_ssm_parameter", &["{name}"]),
    ("postgresql_database", &["{name}"]),
    ("postgresql_role", &["{name}"]),
];

pub fn import_id(record: &Record, facts: &Facts) -> Option<String> {
    let (_, parts) = IDS.iter().find(|(family, _)| *family == facts.family)?;
    let mut id = String::new();
    for part in *parts {
        match part.strip_prefix('{').and_then(|rest| rest.strip_suffix('}')) {
            // An ARN in place of a name would be read as something else.
            Some(key) => id += record.inputs.get(key)?.as_str().filter(|text| !text.starts_with("arn:"))?,
            None => id += part,
        }
    }
    // The aws provider looks in its own region unless the id says otherwise.
    match record.inputs.get("region").filter(|region| facts.reach != Reach::Account && !region.is_null()) {
        Some(region) => Some(format!("{id}@{}", Value::as_str(region)?)),
        None => Some(id),
    }
}
