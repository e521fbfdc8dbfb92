//! Columns, laid out as kubectl lays them out.

use anstyle::{AnsiColor, Style};
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

use super::Result;
use super::terminal::{self, harmless, painted};
use crate::views::Workspace;

const GAP: usize = 3;

/// Every row has the same headings, and the first row's are printed.
#[derive(Default)]
pub struct Row(Vec<Cell>);

struct Cell {
    heading: &'static str,
    text: String,
    style: Style,
}

impl Row {
    pub fn cell(self, heading: &'static str, text: impl ToString) -> Self {
        self.styled(heading, text, Style::new())
    }

    pub fn cell_if(self, wanted: bool, heading: &'static str, text: impl ToString) -> Self {
        if wanted { self.cell(heading, text) } else { self }
    }

    pub fn styled(mut self, heading: &'static str, text: impl ToString, style: Style) -> Self {
        let text = harmless(&text.to_string()).replace(['\n', '\t'], " ");
        self.0.push(Cell { heading, text: if text.is_empty() { "-".into() } else { text }, style });
        self
    }
}

pub fn print(rows: impl IntoIterator<Item = Row>) -> Result {
    terminal::print_exactly(render(rows))
}

pub fn render(rows: impl IntoIterator<Item = Row>) -> String {
    let mut rows: Vec<Row> = rows.into_iter().collect();
    let Some(first) = rows.first() else { return String::new() };
    let headings = first.0.iter().fold(Row::default(), |row, it| row.cell("", it.heading));
    rows.insert(0, headings);
    let width = |cell: &Cell| cell.text.chars().count();
    let widest = |column: usize| rows.iter().map(|row| width(&row.0[column])).max().unwrap_or(0);
    let widths: Vec<usize> = (0..rows[0].0.len()).map(widest).collect();
    let line = |row: &Row| {
        let padded = row.0.iter().zip(&widths).map(|(cell, widest)| {
            painted(cell.style, &cell.text) + &" ".repeat(widest + GAP - width(cell))
        });
        format!("{}\n", padded.collect::<String>().trim_end())
    };
    rows.iter().map(line).collect()
}

/// The time since `then`, in one unit: `40s`, `12m`, `3d`.
pub fn age(then: &Time) -> String {
    let seconds = Timestamp::now().duration_since(then.0).as_secs().max(0);
    let units = [(24 * 60 * 60, 'd'), (60 * 60, 'h'), (60, 'm')];
    let (length, unit) = units.into_iter().find(|(it, _)| seconds >= 2 * it).unwrap_or((1, 's'));
    format!("{}{unit}", seconds / length)
}

/// Green if all is well, red after a failure, and yellow between the two.
pub fn colour(workspace: &Workspace) -> Style {
    let is_well =
        workspace.ready() == "True" && workspace.drifted() != "True" && !workspace.is_suspended();
    match (workspace.has_failed(), is_well) {
        (true, _) => AnsiColor::Red.on_default(),
        (_, true) => AnsiColor::Green.on_default(),
        _ => AnsiColor::Yellow.on_default(),
    }
}
