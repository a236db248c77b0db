//! `rukh inspect --extract`.

use crate::selection::Selection;
use std::collections::HashMap;
use std::path::Path;

/// Gives the paths of the new files. Several of one name and target are numbered from the second on.
pub fn write(selection: &Selection<'_>, directory: &Path) -> Result<Vec<String>, String> {
    let mut paths = Vec::new();
    let mut counts = HashMap::<String, usize>::new();
    selection.each(|found| {
        // The target's name comes from the file, and must not lead out of the directory.
        let target = found.target.to_string().replace(|c: char| !c.is_ascii_alphanumeric() && !"+-".contains(c), "_");
        let stem = format!("{}.{target}", found.file.file_name().unwrap_or_default().to_string_lossy());
        let count = *counts.entry(stem.clone()).and_modify(|count| *count += 1).or_insert(1);
        let path = directory.join(if count == 1 { format!("{stem}.co") } else { format!("{stem}.{count}.co") });
        let written = std::fs::create_dir_all(directory).and_then(|()| std::fs::write(&path, found.bytes));
        paths.push(path.to_string_lossy().into_owned());
        written.map_err(|error| format!("cannot write {path:?}: {error}"))
    })?;
    Ok(paths)
}
