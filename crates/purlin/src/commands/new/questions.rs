//! What `new` asks. An empty answer takes the default.

use std::path::Path;
use std::sync::Arc;

use purlin_config::Data;
use purlin_config::stack_file::Address;
use purlin_core::path::Segment;
use purlin_core::stack::check_name;
use purlin_core::{Diagnostic, Result, err};
use purlin_report::text::one_line;
use purlin_workspace::templates::catalog::Offer;
use purlin_workspace::templates::template::Template;
use purlin_workspace::ui::needs_yes;
use purlin_workspace::{Ui, Workspace};

use crate::errors::usage;

pub struct Questions {
    ui: Arc<dyn Ui>,
    takes_defaults: bool,
}

pub struct Answer {
    pub address: Address,
    pub value: Data,
    pub is_secret: bool,
}

impl Questions {
    pub fn new(workspace: &Workspace, yes: bool) -> Result<Self> {
        let takes_defaults = workspace.skips_confirmation(yes);
        if !takes_defaults && !workspace.ui.is_interactive() {
            return Err(needs_yes());
        }
        Ok(Self { ui: workspace.ui.clone(), takes_defaults })
    }

    pub fn choose<'a>(&self, offers: &'a [Offer]) -> Result<&'a Offer> {
        if let [only] = offers {
            return Ok(only);
        }
        if self.takes_defaults {
            let names: Vec<_> = offers.iter().map(|offer| offer.name.as_str()).collect();
            return Err(usage(format!("there are several templates: {}", names.join(", ")))
                .hint("name one; in a folder or a repository, add its name to the path"));
        }
        let row = |(number, offer): (usize, &Offer)| {
            vec![number.to_string(), offer.name.clone(), offer.description()]
        };
        self.ui.print_table(&["#", "TEMPLATE", "DESCRIPTION"], (1..).zip(offers).map(row))?;
        self.until_valid("Template", "1", |answer| {
            let numbered = || offers.get(answer.parse::<usize>().ok()?.checked_sub(1)?);
            (offers.iter().find(|offer| offer.name == answer).or_else(numbered))
                .ok_or_else(|| err!("`{answer}` is not one of them").hint("type a number or a name"))
        })
    }

    pub fn project_name(&self, given: Option<&str>, folder: &Path) -> Result<String> {
        let checked = |name: &str| match name {
            "pulumi" => Err(usage("the name `pulumi` is reserved").hint("choose another")),
            _ => check_name("project", name).map(|()| name.to_owned()),
        };
        if let Some(name) = given {
            return checked(name);
        }
        let folder = folder.file_name().unwrap_or_default().to_string_lossy();
        let words = folder.split(|c: char| !c.is_ascii_alphanumeric() && !"_.".contains(c));
        let default = checked(&words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("-"));
        self.until_valid("Project name", default.as_deref().unwrap_or("project"), checked)
    }

    pub fn text(&self, label: &str, given: Option<&str>, default: &str) -> Result<String> {
        match given {
            Some(text) => Ok(text.to_owned()),
            None => Ok(self.ask(label, default, false)?.unwrap_or_else(|| default.to_owned())),
        }
    }

    /// Asks for the template's config values, except those that are given.
    pub fn config(&self, template: &Template, given: Vec<(Address, String)>) -> Result<Vec<Answer>> {
        let answer = |address: Address, value| Answer {
            is_secret: template.secret_keys.contains(&address.key),
            address,
            value,
        };
        let mut answers: Vec<_> =
            given.into_iter().map(|(address, text)| answer(address, Data::Text(text))).collect();
        // Paths that contradict each other should fail before there is a stack.
        let mut trial = Data::Null;
        for Answer { address, value, .. } in &answers {
            let path = [&[Segment::Key(address.key.as_str().into())], &address.within[..]].concat();
            trial.set(&path, value.clone())?;
        }
        for prompt in &template.prompts {
            if answers.iter().any(|answer| answer.address.key == prompt.key) {
                continue;
            }
            let is_secret = template.secret_keys.contains(&prompt.key);
            let shown =
                prompt.default.as_ref().map(|data| if is_secret { "hidden".into() } else { data.to_text() });
            let typed = self.ask(&prompt.label, &shown.unwrap_or_default(), is_secret)?;
            if let Some(value) = typed.map(Data::Text).or_else(|| prompt.default.clone()) {
                answers.push(answer(Address { key: prompt.key.clone(), within: Vec::new() }, value));
            } else {
                let flag = if is_secret { " --secret" } else { "" };
                let hint = format!("set it with `purlin config set{flag} {}`", prompt.key);
                self.ui.say(&Diagnostic::warning(format!("`{}` has no value", prompt.key)).hint(hint));
            }
        }
        Ok(answers)
    }

    /// Asks until the answer is valid. The default always is, so an empty answer ends the loop.
    fn until_valid<T>(&self, label: &str, default: &str, read: impl Fn(&str) -> Result<T>) -> Result<T> {
        while let Some(answer) = self.ask(label, default, false)? {
            match read(&answer) {
                Err(error) => error.diagnostics.iter().for_each(|diagnostic| self.ui.say(diagnostic)),
                valid => return valid,
            }
        }
        read(default)
    }

    fn ask(&self, label: &str, default: &str, is_secret: bool) -> Result<Option<String>> {
        let question =
            one_line(&if default.is_empty() { format!("{label}:") } else { format!("{label} [{default}]:") });
        let answer = match (self.takes_defaults, is_secret) {
            (true, _) => String::new(),
            (false, true) => self.ui.ask_secretly(&question)?,
            (false, false) => self.ui.ask(&question)?.trim().to_owned(),
        };
        Ok(Some(answer).filter(|answer| !answer.is_empty()))
    }
}
