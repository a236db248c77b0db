//! Memory that the threads of a workgroup divide among themselves, anew at each barrier.

use super::Generator;
use super::indices::Index;
use super::loops::Row;
use super::values::ELEMENTS;
use std::ops::RangeInclusive;

/// With the arrays of single statements, several workgroups must fit one compute unit.
const MOST_LDS_BYTES: u32 = 16 << 10;
const MOST_GLOBAL_BYTES: u32 = 256 << 10;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Home {
    Lds,
    /// Global memory, in which each workgroup has one stretch.
    Stretches,
    /// Global memory, in which neighbouring cells belong to different workgroups.
    Interleaved,
}

/// Where each thread has its cells.
#[derive(Clone)]
struct Division {
    first: Index,
    step: u32,
}

#[derive(Clone)]
pub struct Area {
    home: Home,
    /// Expressions that may all name the same array.
    arrays: Vec<String>,
    element: &'static str,
    element_bytes: u32,
    /// How many cells a thread has.
    slots: u32,
    /// How many positions of threads there is room for.
    positions: u32,
    /// With none, any thread of the workgroup may read any cell, and none may write.
    division: Option<Division>,
}

impl Area {
    /// For each workgroup. The spare slot pads rows.
    fn cells(&self) -> u32 {
        self.positions * (self.slots + 1)
    }
}

impl Generator {
    fn new_area(&mut self, home: Home, slots: RangeInclusive<u32>, most_bytes: u32) -> Area {
        let threads = self.shape.threads();
        loop {
            let (element, element_bytes) = self.pick(&ELEMENTS);
            let slots = self.rng.u32(slots.clone());
            let positions = self.pick(&[threads, threads.next_power_of_two(), 2 * threads, 2 * threads + 64]);
            let mut area = Area { home, arrays: Vec::new(), element, element_bytes, slots, positions, division: None };
            if area.cells() * element_bytes <= most_bytes {
                area.division = Some(self.divide(&area));
                return area;
            }
        }
    }

    fn divide(&mut self, area: &Area) -> Division {
        let position = loop {
            let position = self.position();
            if position.most < area.positions {
                break position;
            }
        };
        if self.one_in(if area.slots < 5 { 2 } else { 6 }) {
            return Division { first: position, step: area.positions };
        }
        let row = area.slots + self.rng.u32(..2);
        Division { first: position.times(row), step: 1 }
    }

    /// Gives the size of `data`, and how far `alias` is from it: -1 for another allocation.
    pub(super) fn add_global_area(&mut self, has_long_rows: bool) -> (u32, i64) {
        let home = if self.one_in(5) { Home::Interleaved } else { Home::Stretches };
        let slots = if has_long_rows { 5..=13 } else { 1..=5 };
        let mut area = self.new_area(home, slots, MOST_GLOBAL_BYTES / self.shape.groups());
        let distance = self.pick(&[None, Some(0), Some(0), Some(1), Some(37)]);
        let element = area.element;
        area.arrays = vec![format!("(({element}*)data)"), format!("(({element}*)alias - {})", distance.unwrap_or(0))];
        let data_bytes = area.cells() * self.shape.groups() * area.element_bytes;
        let alias_bytes = distance.map_or(-1, |cells| i64::from(cells * area.element_bytes));
        self.areas.push(area);
        (data_bytes, alias_bytes)
    }

    /// Gives the statements that write it first. Without barriers, a thread never sees more than its own cells.
    pub(super) fn add_lds_area(&mut self, has_barriers: bool) -> String {
        let mut area = self.new_area(Home::Lds, 1..=3, MOST_LDS_BYTES);
        let name = self.new_lds(area.element, area.cells());
        area.arrays = vec![name.clone(), name.clone(), format!("({name} + (one - 1))")];
        let start = if has_barriers {
            let cells = area.cells();
            format!("for (u32 i = t; i < {cells}; i += threads) put({name}[i], i * 2654435761u + same);\nBARRIER;\n")
        } else {
            let cells = (0..area.slots).filter_map(|slot| Some((slot, self.own_cell(&area, &Index::constant(slot))?)));
            cells.map(|(slot, cell)| format!("put({cell}, a + {slot});\n")).collect()
        };
        self.areas.push(area);
        start
    }

    /// A barrier, after which the cells have other owners or none.
    pub(super) fn barrier(&mut self) -> String {
        for (at, area) in self.areas.clone().iter().enumerate() {
            let is_read_only = self.one_in(if area.division.is_some() { 2 } else { 8 });
            self.areas[at].division = (!is_read_only).then(|| self.divide(area));
        }
        "BARRIER;".to_owned()
    }

    fn any_area(&mut self) -> Area {
        self.areas[self.rng.usize(..self.areas.len())].clone()
    }

    fn group(&self) -> Index {
        Index::new("group", self.shape.groups() - 1)
    }

    fn cell(&mut self, area: &Area, index: &Index) -> String {
        let array = self.pick(&area.arrays);
        let group = self.group();
        match area.home {
            Home::Lds => format!("{array}[{}]", index.text),
            Home::Stretches => self.element(&array, &group.times(area.cells()).plus(index)),
            Home::Interleaved => self.element(&array, &index.times(self.shape.groups()).plus(&group)),
        }
    }

    fn own_cell(&mut self, area: &Area, slot: &Index) -> Option<String> {
        let division = area.division.as_ref()?;
        Some(self.cell(area, &division.first.plus(&slot.times(division.step))))
    }

    fn any_own_cell(&mut self, area: &Area) -> Option<String> {
        let slots = area.slots;
        let slot = match self.counter() {
            Some(counter) if counter.most + 1 < slots => counter.plus(&Index::constant(self.rng.u32(..2))),
            Some(counter) if counter.most < slots => counter,
            Some(counter) => Index::new(format!("{} % {slots}", counter.text), slots - 1),
            None if self.one_in(5) => Index::new(format!("{} % {slots}", self.draw("S")), slots - 1),
            // Few slots, so that accesses meet often.
            None => Index::constant(self.rng.u32(..slots.min(3))),
        };
        self.own_cell(area, &slot)
    }

    /// Mostly the cell itself, and else a narrower element within it.
    fn part_of(&mut self, area: &Area, cell: String) -> String {
        let (element, bytes) = self.pick(&ELEMENTS);
        if bytes < area.element_bytes && bytes <= 4 && self.one_in(2) {
            return format!("(({element}*)&{cell})[{}]", self.rng.u32(..area.element_bytes / bytes));
        }
        cell
    }

    pub(super) fn read_area(&mut self) -> String {
        let area = self.any_area();
        let cell = self.any_own_cell(&area).unwrap_or_else(|| {
            let index = self.index_below(area.cells());
            self.cell(&area, &index)
        });
        format!("digest({})", self.part_of(&area, cell))
    }

    /// A place that this thread may read and write. `out[g]` always is one.
    pub(super) fn own_place(&mut self) -> String {
        let area = self.any_area();
        self.any_own_cell(&area).map_or("out[g]".to_owned(), |cell| self.part_of(&area, cell))
    }

    /// The thread's cells in global memory, if there are several and they lie together.
    pub(super) fn own_row(&mut self) -> Option<Row> {
        let area = self.areas[0].clone();
        let division = area.division.as_ref().filter(|division| division.step == 1)?;
        (area.home == Home::Stretches && area.slots > 2).then(|| Row {
            array: self.pick(&area.arrays),
            other: Some(self.pick(&area.arrays)),
            first: self.group().times(area.cells()).plus(&division.first),
            length: area.slots,
        })
    }

    /// A pointer to an aligned integer of this size that belongs to the thread, if the area that is drawn has one.
    pub(super) fn own_pointer(&mut self, bytes: u32) -> Option<String> {
        let area = self.any_area();
        let cell = self.any_own_cell(&area)?;
        area.element_bytes.is_multiple_of(bytes).then(|| format!("&{cell}"))
    }

    /// Terms that bring what is left in LDS into the result.
    pub(super) fn last_reads(&mut self) -> String {
        let Some(area) = self.areas.get(1).cloned() else { return String::new() };
        let cells = (0..area.slots).filter_map(|slot| self.own_cell(&area, &Index::constant(slot)));
        cells.map(|cell| format!(" + digest({cell}) * 5")).collect()
    }
}
