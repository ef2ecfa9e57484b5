//! Which Terraform type a token stands for. Nothing is guessed: a near miss is no match.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use purlin_core::Result;
use purlin_core::schema::full_token;

use super::pascal;
use super::table::{Entry, Row, Rows};

/// The resources of a package, or its functions.
pub struct Tokens {
    package: String,
    /// What a function's name starts with.
    verb: &'static str,
    /// The rows whose types the installed provider has.
    rows: HashMap<String, Row>,
    /// The types that no row claims, by the token that the rule gives them.
    by_rule: BTreeMap<String, String>,
    /// The same types, by their names without the provider's prefix and without underscores.
    by_letters: HashMap<String, Vec<String>>,
    prefixes: BTreeMap<String, Vec<String>>,
}

impl Tokens {
    /// `provider` is the name in `terraform-provider-NAME`, which the package need not have.
    pub fn new<'a>(
        (package, provider): (&str, &str),
        verb: &'static str,
        types: impl IntoIterator<Item = &'a str>,
        rows: Rows,
        prefixes: &BTreeMap<String, Vec<String>>,
    ) -> Self {
        let types: BTreeSet<_> = types.into_iter().collect();
        let rows: HashMap<_, _> = rows
            .into_iter()
            .filter_map(|(token, row)| Some((token, row.filter(|row| types.contains(row.r#type.as_str()))?)))
            .collect();
        let claimed: HashSet<_> = rows.values().map(|row| row.r#type.as_str()).collect();
        let (mut by_rule, mut by_letters) = (BTreeMap::new(), HashMap::<_, Vec<_>>::new());
        for name in types.into_iter().filter(|name| !claimed.contains(name)) {
            let stem = stem(name, provider);
            let token = |words: &str| full_token(package, "index", &format!("{verb}{words}"));
            let usual = token(&pascal(stem));
            let is_taken = by_rule.contains_key(&usual) || rows.contains_key(usual.as_str());
            by_rule.insert(if is_taken { token(name) } else { usual }, name.to_owned());
            by_letters.entry(letters(stem)).or_default().push(name.to_owned());
        }
        Self { package: package.to_owned(), verb, rows, by_rule, by_letters, prefixes: prefixes.clone() }
    }

    pub fn listed(&self) -> BTreeSet<String> {
        self.rows.keys().chain(self.by_rule.keys()).cloned().collect()
    }

    pub fn find(&self, token: &str) -> Result<Option<(&str, Entry)>> {
        if let Some(row) = self.rows.get(token) {
            return Ok(Some((&row.r#type, row.read()?)));
        }
        let name = self.by_rule.get(token).or_else(|| self.spelt_out_by(token));
        Ok(name.map(|name| (name.as_str(), Entry::default())))
    }

    /// For the tokens of an SDK that has no table, or is newer than its table.
    fn spelt_out_by(&self, token: &str) -> Option<&String> {
        let [package, module, name] = token.split(':').collect::<Vec<_>>()[..] else { return None };
        let module = module.rsplit_once('/').filter(|(_, file)| file.eq_ignore_ascii_case(name))?.0;
        let name = letters(name.strip_prefix(self.verb).filter(|_| package == self.package)?);
        let spellings: Vec<String> = if module == "index" {
            // Some SDKs repeat the package, as in `random:RandomId`.
            let without_package = name.strip_prefix(&letters(package));
            [name.as_str()].into_iter().chain(without_package).map(str::to_owned).collect()
        } else {
            let prefixes = self.prefixes.get(module).into_iter().flatten().map(String::as_str);
            [module].into_iter().chain(prefixes).map(|prefix| letters(prefix) + &name).collect()
        };
        let matches = spellings.iter().find_map(|spelling| self.by_letters.get(spelling))?;
        if let [only] = matches.as_slice() { Some(only) } else { None }
    }
}

/// A type's name without the provider's. The types of `google-beta` start with `google_`.
fn stem<'a>(name: &'a str, provider: &str) -> &'a str {
    let family = provider.split('-').next().unwrap_or(provider);
    let prefixes = [provider.replace('-', "_"), provider.replace('-', ""), family.to_owned()];
    prefixes.iter().find_map(|prefix| name.strip_prefix(prefix)?.strip_prefix('_')).unwrap_or(name)
}

fn letters(name: &str) -> String {
    name.replace(['_', '-'], "").to_lowercase()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::names::Table;

    fn type_of(tokens: &Tokens, token: &str) -> Option<String> {
        tokens.find(token).unwrap().map(|(name, _)| name.to_owned())
    }

    #[test]
    fn a_newer_provider_is_reached_by_rule_and_never_by_a_guess() {
        let table = Table::of("aws").unwrap();
        let types = ["aws_instance", "aws_db_novelty", "aws_novelty", "aws_s3_bucket"];
        let tokens = Tokens::new(("aws", "aws"), "", types, table.resources, &table.prefixes);
        let found = |token| type_of(&tokens, token);
        assert_eq!(found("aws:ec2/instance:Instance").unwrap(), "aws_instance");
        assert_eq!(found("aws:rds/novelty:Novelty").unwrap(), "aws_db_novelty");
        assert_eq!(found("aws:index/novelty:Novelty").unwrap(), "aws_novelty");
        let wrong = ["aws:rds/instance:Instance", "aws:sqs/novelty:Novelty", "aws:index/bucket:Bucket"];
        assert_eq!(wrong.map(found), [None, None, None]);
    }

    #[test]
    fn every_type_of_a_package_without_a_table_gets_a_token() {
        let types = ["google_a1", "google_a_1", "google", "other_thing"];
        let tokens = Tokens::new(("gcp", "google-beta"), "get", types, Rows::new(), &BTreeMap::new());
        let reached: BTreeSet<_> =
            tokens.listed().iter().filter_map(|token| type_of(&tokens, token)).collect();
        assert_eq!(reached, types.map(String::from).into());
        assert_eq!(type_of(&tokens, "gcp:index/getA1:getA1").unwrap(), "google_a1");
        assert_eq!(type_of(&tokens, "gcp:index/getGoogle:getGoogle").unwrap(), "google");
    }
}
