//! Reading goes on after a mistake, so that all the mistakes in a file are reported at once.

use purlin_core::{Error, Result};

/// Returns the value, or adds the error to `problems`.
pub(crate) fn keep<T>(result: Result<T>, problems: &mut Vec<Error>) -> Option<T> {
    result.map_err(|error| problems.push(error)).ok()
}

/// Like `collect`, but fails with every error and not only the first.
pub fn gather_all<T>(results: impl IntoIterator<Item = Result<T>>) -> Result<Vec<T>> {
    let mut problems = Vec::new();
    let values = Vec::from_iter(results.into_iter().filter_map(|result| keep(result, &mut problems)));
    Error::gather(problems).map(|()| values)
}
