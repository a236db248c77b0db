//! Rows of text in aligned columns.

use super::{Paint, Style, printable};

pub struct Table {
    /// A title that starts with `>` is that of a column of numbers.
    titles: Vec<&'static str>,
    rows: Vec<Vec<String>>,
}

impl Table {
    pub fn new(titles: &[&'static str]) -> Self {
        Self { titles: titles.to_vec(), rows: Vec::new() }
    }

    pub fn row<T: AsRef<str>>(&mut self, cells: impl IntoIterator<Item = T>) {
        self.rows.push(cells.into_iter().map(|cell| printable(cell.as_ref())).collect());
    }

    /// Each line starts with `indent`. A table whose titles are all empty has no line for them.
    pub fn render(&self, indent: &str, paint: Paint) -> String {
        let titles: Vec<_> = self.titles.iter().map(|title| title.trim_start_matches('>').to_owned()).collect();
        let width = |column| {
            let cells = self.rows.iter().chain([&titles]).filter_map(|row| row.get(column));
            cells.map(|cell: &String| cell.chars().count()).max().unwrap_or(0)
        };
        let widths: Vec<_> = (0..titles.len()).map(width).collect();
        let line = |row: &Vec<String>| {
            let cells = row.iter().zip(&widths).zip(&self.titles).map(|((cell, width), title)| {
                let padding = " ".repeat(width - cell.chars().count());
                if title.starts_with('>') { padding + cell } else { cell.clone() + &padding }
            });
            cells.collect::<Vec<_>>().join("  ").trim_end().to_owned()
        };
        let heading = Some(line(&titles)).filter(|it| !it.is_empty()).map(|it| paint.apply(Style::Heading, &it));
        heading.into_iter().chain(self.rows.iter().map(line)).map(|line| format!("{indent}{line}\n")).collect()
    }
}
