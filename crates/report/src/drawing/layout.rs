//! Puts a graph into columns, so that arrows go to the right and seldom cross. It takes nearly linear time.

use super::Arrow;

/// Beyond this, long arrows go straight, behind the nodes in their way.
const MOST_BENDS: usize = 20_000;
const SWEEPS: usize = 4;

/// A place is a node's number or, above those, a gap that lets an arrow through.
pub struct Layout {
    /// The places in each column, from the top.
    pub columns: Vec<Vec<usize>>,
    /// For each arrow, the places that it goes by, with both ends.
    pub routes: Vec<Vec<usize>>,
    pub place_count: usize,
}

pub fn arrange(node_count: usize, arrows: &[Arrow]) -> Layout {
    let mut depths = depths(node_count, arrows);
    let route = |arrow: &Arrow| {
        let between = depths[arrow.from] + 1..depths[arrow.to];
        let first = depths.len();
        depths.extend(between.filter(|_| first < node_count + MOST_BENDS));
        [arrow.from].into_iter().chain(first..depths.len()).chain([arrow.to]).collect::<Vec<_>>()
    };
    let routes = Vec::from_iter(arrows.iter().map(route));
    let mut columns = vec![Vec::new(); depths.iter().max().map_or(0, |deepest| deepest + 1)];
    for (place, depth) in depths.iter().enumerate() {
        columns[*depth].push(place);
    }

    let (mut before, mut after) = (vec![Vec::new(); depths.len()], vec![Vec::new(); depths.len()]);
    for pair in routes.iter().flat_map(|route| route.windows(2)) {
        after[pair[0]].push(pair[1]);
        before[pair[1]].push(pair[0]);
    }
    let mut rows = vec![0.0; depths.len()];
    for column in columns.iter_mut() {
        sort(column, &before, &mut rows);
    }
    for _ in 0..SWEEPS {
        for column in columns.iter_mut().rev() {
            sort(column, &after, &mut rows);
        }
        for column in columns.iter_mut() {
            sort(column, &before, &mut rows);
        }
    }
    Layout { columns, routes, place_count: depths.len() }
}

/// Sorts a column by the mean row of each place's neighbours. Rows count from the column's middle.
fn sort(column: &mut [usize], neighbours: &[Vec<usize>], rows: &mut [f64]) {
    let pull = |place: usize| match neighbours[place].len() {
        0 => rows[place],
        count => neighbours[place].iter().map(|other| rows[*other]).sum::<f64>() / count as f64,
    };
    let mut pulled = Vec::from_iter(column.iter().map(|place| (pull(*place), *place)));
    pulled.sort_by(|a, b| a.0.total_cmp(&b.0));
    for (row, (_, place)) in pulled.into_iter().enumerate() {
        (column[row], rows[place]) = (place, row as f64 - column.len() as f64 / 2.0);
    }
}

/// The longest way to each node. A cycle is entered at its first node.
fn depths(node_count: usize, arrows: &[Arrow]) -> Vec<usize> {
    let (mut targets, mut waiting) = (vec![Vec::new(); node_count], vec![0_usize; node_count]);
    for arrow in arrows {
        targets[arrow.from].push(arrow.to);
        waiting[arrow.to] += 1;
    }
    let (mut depths, mut is_placed, mut rest) = (vec![0; node_count], vec![false; node_count], 0..node_count);
    let mut ready = Vec::from_iter((0..node_count).filter(|node| waiting[*node] == 0));
    while let Some(node) = ready.pop().or_else(|| rest.find(|node| !is_placed[*node])) {
        is_placed[node] = true;
        for target in targets[node].iter().copied().filter(|target| !is_placed[*target]) {
            depths[target] = depths[target].max(depths[node] + 1);
            waiting[target] -= 1;
            ready.extend((waiting[target] == 0).then_some(target));
        }
    }
    depths
}

#[cfg(test)]
mod tests {
    use super::*;

    fn arrows(pairs: &[(usize, usize)]) -> Vec<Arrow> {
        pairs.iter().map(|&(from, to)| Arrow { from, to, label: String::new() }).collect()
    }

    #[test]
    fn a_long_arrow_gets_a_gap_of_its_own() {
        let layout = arrange(3, &arrows(&[(0, 1), (1, 2), (0, 2)]));
        assert_eq!(layout.columns, [vec![0], vec![1, 3], vec![2]]);
        assert_eq!(layout.routes[2], [0, 3, 2]);
    }

    #[test]
    fn arrows_are_uncrossed_and_a_cycle_is_drawn() {
        assert_eq!(arrange(4, &arrows(&[(0, 3), (1, 2)])).columns, [[0, 1], [3, 2]]);
        assert_eq!(arrange(2, &arrows(&[(0, 1), (1, 0)])).columns, [[0], [1]]);
    }
}
