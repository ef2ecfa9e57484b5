//! A picture that needs no other tool. An arrow's label is its tooltip.

use console::measure_text_width;

use super::{Drawing, layout};
use crate::text::one_line;

const CHARACTER_WIDTH: usize = 8;
const LINE_HEIGHT: usize = 16;
const NODE_HEIGHT: usize = 48;
const MARGIN: usize = 16;
const COLUMN_GAP: usize = 64;

const HEAD: &str = r##"<defs><marker id="tip" viewBox="0 0 8 8" refX="8" refY="4" markerWidth="7" markerHeight="7" orient="auto"><path d="M0 0L8 4L0 8z" fill="#57606a"/></marker></defs>
<rect width="100%" height="100%" fill="#fff"/>
"##;

#[derive(Clone, Copy, Default)]
struct Spot {
    left: usize,
    right: usize,
    middle: usize,
}

impl Drawing {
    pub fn to_svg(&self) -> String {
        let layout = layout::arrange(self.nodes.len(), &self.arrows);
        let room = |place: &usize| if *place < self.nodes.len() { NODE_HEIGHT + MARGIN } else { MARGIN };
        let height_of = |column: &Vec<usize>| column.iter().map(room).sum::<usize>();
        let height = layout.columns.iter().map(height_of).max().unwrap_or(0) + MARGIN;
        let (mut spots, mut left, mut width) = (vec![Spot::default(); layout.place_count], MARGIN, MARGIN);
        for column in &layout.columns {
            let lines =
                column.iter().filter_map(|place| self.nodes.get(*place)).flat_map(|node| node.lines());
            let widest = lines.map(|line| measure_text_width(&line)).max().unwrap_or(0);
            let (right, mut top) =
                (left + widest * CHARACTER_WIDTH + 2 * MARGIN, (height - height_of(column)) / 2);
            for place in column {
                spots[*place] = Spot { left, right, middle: top + room(place) / 2 };
                top += room(place);
            }
            (left, width) = (right + COLUMN_GAP, right + MARGIN);
        }
        let arrows =
            layout.routes.iter().zip(&self.arrows).map(|(route, link)| arrow(route, &spots, &link.label));
        let nodes =
            self.nodes.iter().zip(&spots).map(|(shown, spot)| node(&Vec::from_iter(shown.lines()), *spot));
        format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{width}\" height=\"{height}\" viewBox=\"0 0 {width} {height}\" \
             font-family=\"monospace\" font-size=\"13\" text-anchor=\"middle\">\n{HEAD}{}</svg>\n",
            String::from_iter(arrows.chain(nodes))
        )
    }
}

fn arrow(route: &[usize], spots: &[Spot], label: &str) -> String {
    let leg = |(number, pair): (usize, &[usize])| {
        let (Spot { right: x, middle: y, .. }, to) = (spots[pair[0]], spots[pair[1]]);
        let (verb, out, into) =
            (if number == 0 { 'M' } else { 'L' }, x + COLUMN_GAP / 2, to.left.saturating_sub(COLUMN_GAP / 2));
        format!("{verb}{x} {y}C{out} {y} {into} {1} {0} {1}", to.left, to.middle)
    };
    format!(
        "<path d=\"{}\" fill=\"none\" stroke=\"#57606a\" marker-end=\"url(#tip)\"><title>{}</title></path>\n",
        String::from_iter(route.windows(2).enumerate().map(leg)),
        escaped(&one_line(label))
    )
}

fn node(lines: &[String], Spot { left, right, middle }: Spot) -> String {
    let first = middle + LINE_HEIGHT * 3 / 4 - lines.len() * LINE_HEIGHT / 2;
    let texts = lines.iter().zip(["#1f2328", "#57606a"]).enumerate().map(|(number, (line, colour))| {
        let (x, y) = ((left + right) / 2, first + number * LINE_HEIGHT);
        format!("<text x=\"{x}\" y=\"{y}\" fill=\"{colour}\">{}</text>", escaped(line))
    });
    format!(
        "<g><rect x=\"{left}\" y=\"{}\" width=\"{}\" height=\"{NODE_HEIGHT}\" rx=\"6\" fill=\"#f6f8fa\" stroke=\"#8c959f\"/>{}</g>\n",
        middle - NODE_HEIGHT / 2,
        right - left,
        String::from_iter(texts)
    )
}

/// XML has no way to spell U+FFFE and U+FFFF, so they become the replacement character.
fn escaped(text: &str) -> String {
    text.replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace(['\u{FFFE}', '\u{FFFF}'], "\u{FFFD}")
}
