//! Walks over a graph that is given by a function from a node to the next ones.
//!
//! They keep their own stacks, because chains of resources can be very long.

use std::collections::HashSet;
use std::hash::Hash;

/// Whether there is a path from `from` to `to`. A node leads to itself.
pub fn leads_to<N, I>(from: N, to: N, mut next: impl FnMut(N) -> I) -> bool
where
    N: Copy + Eq + Hash,
    I: IntoIterator<Item = N>,
{
    let (mut seen, mut stack) = (HashSet::new(), vec![from]);
    while let Some(node) = stack.pop() {
        if node == to {
            return true;
        }
        if seen.insert(node) {
            stack.extend(next(node));
        }
    }
    false
}

/// Each node after all that it leads to, and otherwise in the order given. An edge that closes a cycle is passed over.
pub fn post_order<N, I>(nodes: &[N], mut next: impl FnMut(N) -> I) -> Vec<N>
where
    N: Copy + Eq + Hash,
    I: IntoIterator<Item = N>,
{
    let mut seen = HashSet::with_capacity(nodes.len());
    let mut sorted = Vec::with_capacity(nodes.len());
    let mut stack = Vec::from_iter(nodes.iter().rev().map(|node| (*node, false)));
    while let Some((node, is_expanded)) = stack.pop() {
        if is_expanded {
            sorted.push(node);
        } else if seen.insert(node) {
            stack.push((node, true));
            stack
                .extend(next(node).into_iter().filter(|next| !seen.contains(next)).map(|next| (next, false)));
        }
    }
    sorted
}
