//! `purlin test`: a throwaway stack, and the checks that run on it.

pub mod checks;
pub mod mocked;
pub mod real;
pub(crate) mod test_run;
mod throwaway;

use purlin_core::{Error, ErrorClass, Result, StackRef};

use crate::workspace::Workspace;

/// The stack whose config a test uses. Its config file is enough, so that CI needs no such stack in its backend.
pub fn model_stack(workspace: &Workspace, named: Option<&str>) -> Result<StackRef> {
    let (project, backend) = (workspace.require_project()?, workspace.backend()?);
    let named = named.map(|name| workspace.parse_stack(name)).transpose()?;
    let Some(name) = named.or(workspace.selected()?) else {
        if backend.list(Some(&project.name))?.iter().all(|stack| throwaway::is_name(&stack.name.name)) {
            return StackRef::new(&project.name, "dev");
        }
        return Err(Error::new("no stack selected")
            .hint("pass --stack, for the one whose settings the test is to use")
            .class(ErrorClass::NoSuchStack));
    };
    if !workspace.require_project_of(&name)?.stack_file_path(&name.name).exists() {
        backend.get(&name)?;
    }
    Ok(name)
}
