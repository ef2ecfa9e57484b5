//! Walks over a graph, which is given by a function from a node to the next ones, or as lists of them.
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
            let unseen = next(node).into_iter().filter(|next| !seen.contains(next));
            stack.extend(unseen.map(|next| (next, false)));
        }
    }
    sorted
}

/// For each node, those that it waits for.
pub type Graph = [Vec<usize>];

pub fn reversed(graph: &Graph) -> Vec<Vec<usize>> {
    let mut reversed = vec![Vec::new(); graph.len()];
    for (node, needs) in graph.iter().enumerate() {
        for need in needs {
            reversed[*need].push(node);
        }
    }
    reversed
}

/// Each node after those that it waits for. What is in a cycle or behind one is left out.
pub fn sorted(graph: &Graph) -> Vec<usize> {
    let (followers, mut waiting) = (reversed(graph), Vec::from_iter(graph.iter().map(Vec::len)));
    let mut order = Vec::from_iter((0..graph.len()).filter(|node| waiting[*node] == 0));
    let mut done = 0;
    while let Some(&node) = order.get(done) {
        for follower in &followers[node] {
            waiting[*follower] -= 1;
            order.extend((waiting[*follower] == 0).then_some(*follower));
        }
        done += 1;
    }
    order
}

/// Each of its nodes waits for the next, and the last for the first.
pub fn find_cycle(graph: &Graph) -> Option<Vec<usize>> {
    let mut is_stuck = vec![true; graph.len()];
    for node in sorted(graph) {
        is_stuck[node] = false;
    }
    let mut path = vec![is_stuck.iter().position(|stuck| *stuck)?];
    loop {
        let next = *graph[*path.last()?].iter().find(|need| is_stuck[**need])?;
        match path.iter().position(|node| *node == next) {
            Some(start) => return Some(path.split_off(start)),
            None => path.push(next),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cycle_is_named_without_what_only_leads_to_it() {
        assert_eq!(find_cycle(&[vec![1], vec![4, 2], vec![3], vec![1], vec![]]), Some(vec![1, 2, 3]));
        assert_eq!(find_cycle(&[vec![0]]), Some(vec![0]));
        assert_eq!(find_cycle(&[vec![], vec![0, 0], vec![0, 1]]), None);
    }
}
