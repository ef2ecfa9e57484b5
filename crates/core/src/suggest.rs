//! Offers the name that a user probably meant.

/// Comparing takes the square of the length, and nobody types so long a name.
const LONGEST_NAME: usize = 200;

/// Up to three candidates close to `typed`, nearest first.
pub fn nearest<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> Vec<&'a str> {
    if typed.len() > LONGEST_NAME {
        return Vec::new();
    }
    let typed = typed.to_lowercase();
    let tolerance = (typed.chars().count() / 3).max(1);
    let mut scored: Vec<_> = candidates
        .into_iter()
        .filter(|candidate| candidate.len().abs_diff(typed.len()) <= tolerance * 2)
        .map(|candidate| (strsim::osa_distance(&typed, &candidate.to_lowercase()), candidate))
        .filter(|(distance, _)| *distance <= tolerance)
        .collect();
    scored.sort_unstable();
    scored.dedup();
    let best = scored.first().map_or(0, |(distance, _)| *distance);
    scored.into_iter().take_while(|(distance, _)| *distance == best).take(3).map(|(_, name)| name).collect()
}

pub fn did_you_mean<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<String> {
    let near = nearest(typed, candidates);
    (!near.is_empty()).then(|| format!("did you mean `{}`?", near.join("` or `")))
}

/// A near name if there is one, and otherwise the choices if they are few.
pub fn near_or_all<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<String> {
    let candidates: Vec<_> = candidates.into_iter().collect();
    did_you_mean(typed, candidates.iter().copied()).or_else(|| {
        (1..=24).contains(&candidates.len()).then(|| format!("choose from: {}", candidates.join(", ")))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_close_names_are_offered() {
        assert_eq!(nearest("contnet", ["path", "content", "contents"]), ["content"]);
        assert_eq!(nearest("Path", ["path"]), ["path"]);
        assert!(nearest("zone", ["path", "content"]).is_empty());
    }
}
