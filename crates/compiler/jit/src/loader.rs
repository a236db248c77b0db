//! Maps a region's object file into executable memory, and runs it.
#![allow(unsafe_code, reason = "it loads and calls machine code")]

use crate::calls::{self, Region, WaveContext, status};
use crate::state::{GroupData, WaveData};
use crate::{debugging, x86};
use object::read::elf::ElfFile64;
use object::{Object, ObjectSection, ObjectSymbol, RelocationTarget, SectionFlags, SectionIndex, SymbolKind, elf};
use rukh_exec::{Shared, Stop, WaveState, register_offset};
use rukh_ir::{Header, Reg};
use rustc_hash::FxHashMap;
use std::error::Error;
use std::mem::MaybeUninit;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// The alignment of a jump into the runtime.
const STUB_BYTES: usize = 16;

pub(crate) struct Loaded {
    /// No other code of this process has had it.
    identity: u64,
    /// That of the kernel and shape that it was compiled for.
    header: Header,
    memory: usize,
    length: usize,
    region: Region,
    frame_bytes: usize,
    site_count: usize,
    /// The pc of each point at which a wave can resume.
    places: Vec<u32>,
    /// So many waves run as one. The first does the work, and the others count as finished from the start.
    pub waves_as_one: usize,
    /// See [`rukh_ir::may_wait`].
    pub may_wait: bool,
    /// It is compact only so as to be ready sooner.
    pub may_improve: bool,
    reads_denormals_as_zero: bool,
}

/// How far one call of [`Loaded::run`] may go.
#[derive(Clone, Copy)]
pub(crate) struct Turn {
    /// How many times the waves may run up to a barrier.
    pub rounds: u32,
    /// While all waves finish, it goes on to so many more workgroups.
    pub followers: u32,
}

impl Loaded {
    /// # Safety
    ///
    /// `object` must be what LLVM made of the emitter's text, for a function that was lifted with this header.
    pub unsafe fn new(object: &[u8], header: Header, kernel: &str) -> Result<Self, Box<dyn Error>> {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        let file = ElfFile64::<object::LittleEndian>::parse(object)?;
        let mut image = Vec::new();
        let mut offsets = FxHashMap::<SectionIndex, usize>::default();
        let is_loaded =
            |flags| matches!(flags, SectionFlags::Elf { sh_flags } if sh_flags & u64::from(elf::SHF_ALLOC) != 0);
        for section in file.sections().filter(|section| is_loaded(section.flags())) {
            image.resize(image.len().next_multiple_of(section.align().max(1) as usize), 0);
            offsets.insert(section.index(), image.len());
            image.extend(section.data()?);
        }
        let mut symbols = FxHashMap::default();
        let mut by_name = FxHashMap::default();
        let mut functions = Vec::new();
        for symbol in file.symbols() {
            let name = symbol.name()?;
            let mut offset = symbol.section_index().and_then(|section| offsets.get(&section)).copied();
            if symbol.is_undefined() {
                let target = calls::resolve(name)
                    .or_else(|| x86::resolve(name))
                    .ok_or_else(|| format!("the code calls the unknown function {name}"))?;
                image.resize(image.len().next_multiple_of(STUB_BYTES), 0);
                offset = Some(image.len());
                image.extend(x86::far_jump(target));
            }
            if let Some(offset) = offset.map(|offset| offset + symbol.address() as usize) {
                symbols.insert(symbol.index(), offset);
                by_name.insert(name, offset);
                functions.extend((symbol.kind() == SymbolKind::Text).then_some((name, offset, symbol.size())));
            }
        }
        for (&index, &start) in &offsets {
            for (offset, relocation) in file.section_by_index(index)?.relocations() {
                let (RelocationTarget::Symbol(symbol), true) =
                    (relocation.target(), x86::is_relative(relocation.flags()))
                else {
                    return Err(format!("the code has the unknown relocation {:?}", relocation.flags()).into());
                };
                let at = start + offset as usize;
                let target = *symbols.get(&symbol).ok_or("a relocation has no symbol")?;
                let distance = i32::try_from(target as i64 + relocation.addend() - at as i64)?;
                image
                    .get_mut(at..at + 4)
                    .ok_or("a relocation lies outside the code")?
                    .copy_from_slice(&distance.to_le_bytes());
            }
        }

        let find = |name| by_name.get(name).copied().ok_or_else(|| format!("the code lacks {name}"));
        let number = |at: usize| image[at..].first_chunk().map_or(0, |word| u32::from_le_bytes(*word) as usize);
        let entry = find("region")?;
        let frame_bytes = number(find("frame_bytes")?);
        let site_count = number(find("site_count")?);
        let waves_as_one = number(find("waves_as_one")?);
        let may_wait = number(find("may_wait")?) != 0;
        let may_improve = number(find("may_improve")?) != 0;
        let reads_denormals_as_zero = number(find("reads_denormals_as_zero")?) != 0;
        let first = find("places")?;
        let places = (1..=number(first)).map(|at| number(first + 4 * at) as u32).collect();
        let memory = map_executable(&image)?;
        debugging::tell_perf(kernel, functions.into_iter().map(|(name, offset, size)| (name, memory + offset, size)));
        // SAFETY: the emitter gives `region` this type.
        let region = unsafe { std::mem::transmute::<usize, Region>(memory + entry) };
        let identity = COUNT.fetch_add(1, Relaxed) + 1;
        Ok(Self {
            identity,
            header,
            memory,
            length: image.len(),
            region,
            frame_bytes,
            site_count,
            places,
            waves_as_one,
            may_wait,
            may_improve,
            reads_denormals_as_zero,
        })
    }

    pub fn pc(&self, point: u32) -> Option<u32> {
        self.places.get(point.checked_sub(status::FIRST_POINT)? as usize / 2).copied()
    }

    pub fn has_suspended(&self, wave: &WaveState) -> bool {
        wave.is_suspended && wave.attachments.get::<WaveData>().is_some_and(|data| data.suspended_in == self.identity)
    }

    #[inline(always)]
    pub fn is_follower(&self, wave: &WaveState) -> bool {
        wave.index as usize & (self.waves_as_one - 1) != 0
    }

    /// Whether the workgroup's memory has the sizes that the code has taken for granted.
    #[inline(always)]
    fn fits(&self, shared: &Shared) -> bool {
        let header = &self.header;
        let launch_data = shared.view.launch_data();
        let private_bytes = (header.max_waves * header.lanes) as usize * header.private_bytes as usize;
        shared.lds.len() == shared.inputs.lds_bytes as usize
            && header.lds_bytes.is_none_or(|bytes| bytes == shared.inputs.lds_bytes)
            && shared.private.len() >= private_bytes
            && shared.inputs.launch_data == launch_data.start
            && launch_data.end - launch_data.start >= header.launch_bytes.into()
    }

    /// What the code gets of the wave that has this number.
    #[inline(always)]
    fn context(&self, wave: &mut WaveState, number: u32, private: *mut u8) -> WaveContext {
        let header = &self.header;
        let register_words = register_offset(Reg::Vector(header.vector_registers), header.lanes);
        let fits = wave.index == number && number < header.max_waves && wave.registers.len() >= register_words;
        assert!(fits, "the wave is not of the shape that the code was compiled for");
        let mut context = WaveContext {
            frame: std::ptr::null_mut(),
            registers: wave.registers.as_mut_ptr(),
            private: private.wrapping_add((number * header.lanes) as usize * header.private_bytes as usize),
            pc: 0,
            point: status::START,
        };
        if wave.blocked == Some(Stop::Finished) || self.is_follower(wave) {
            context.point = status::FINISHED;
        }
        // Code without points keeps nothing in the wave, and most short kernels are such.
        if !self.places.is_empty() {
            let is_suspended = wave.is_suspended && context.point != status::FINISHED;
            let data = WaveData::of(wave);
            if is_suspended {
                assert_eq!(data.suspended_in, self.identity, "the wave was suspended in other code");
                context.point = data.resume_point;
            } else {
                data.frame.set_length(self.frame_bytes);
            }
            context.frame = data.frame.as_mut_ptr();
        }
        context
    }

    /// Records where the code has left a wave.
    #[inline(always)]
    pub fn note_stop(&self, wave: &mut WaveState, point: u32) {
        wave.is_suspended = point >= status::FIRST_POINT;
        if wave.is_suspended {
            let data = WaveData::of(wave);
            data.suspended_in = self.identity;
            data.resume_point = point;
        }
    }

    /// Runs the [`Region`] on waves that follow each other. `read` gets its result, and how each wave stopped.
    ///
    /// # Panics
    ///
    /// Unless the waves and their workgroup are of the shape that the code was compiled for.
    #[inline(always)]
    pub fn run<T>(
        &self,
        waves: &mut [WaveState],
        shared: &mut Shared,
        turn: Turn,
        read: impl FnOnce(usize, &[WaveContext], &mut [WaveState], &mut Shared) -> T,
    ) -> T {
        assert!(self.fits(shared), "the workgroup is not of the shape that the code was compiled for");
        let first = waves[0].index;
        let count = waves.len();
        let private = shared.private.as_mut_ptr();
        let mut room = [const { MaybeUninit::<WaveContext>::uninit() }; u32::BITS as usize];
        for ((place, wave), number) in room[..count].iter_mut().zip(&mut *waves).zip(first..) {
            place.write(self.context(wave, number, private));
        }
        let all = room.as_mut_ptr().cast::<WaveContext>();
        let sites = GroupData::of(shared).sites(self.identity, self.site_count).as_mut_ptr();
        let lds = shared.lds.as_mut_ptr();
        let last_group = shared.inputs.group_id[0] + turn.followers;
        let mode = self.reads_denormals_as_zero.then(x86::DenormalsAsZero::set);
        loop {
            // SAFETY: `fits` and `context` have checked the sizes of the registers, LDS, private memory and launch
            // data. The frames and the sites are this code's own. It checks every other address before it uses it.
            let stopped = unsafe { (self.region)(shared, first, count as u32, turn.rounds, sites, lds, all) };
            // SAFETY: each was written above.
            let stops = unsafe { std::slice::from_raw_parts_mut(all, count) };
            if shared.inputs.group_id[0] == last_group || stops.iter().any(|context| context.point != status::FINISHED)
            {
                drop(mode);
                return read(stopped as usize, stops, waves, shared);
            }
            stops.iter_mut().step_by(self.waves_as_one).for_each(|context| context.point = status::START);
            shared.inputs.group_id[0] += 1;
            shared.signalled = 0;
        }
    }
}

fn map_executable(image: &[u8]) -> std::io::Result<usize> {
    let protection = libc::PROT_READ | libc::PROT_WRITE;
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
    // SAFETY: the mapping is new, and as long as the image.
    unsafe {
        let memory = libc::mmap(std::ptr::null_mut(), image.len(), protection, flags, -1, 0);
        if memory == libc::MAP_FAILED {
            return Err(std::io::Error::last_os_error());
        }
        memory.cast::<u8>().copy_from(image.as_ptr(), image.len());
        if libc::mprotect(memory, image.len(), libc::PROT_READ | libc::PROT_EXEC) != 0 {
            let error = std::io::Error::last_os_error();
            libc::munmap(memory, image.len());
            return Err(error);
        }
        Ok(memory as usize)
    }
}

impl Drop for Loaded {
    fn drop(&mut self) {
        // SAFETY: the mapping is this value's own, and its code runs only while the value is borrowed.
        unsafe { libc::munmap(self.memory as *mut _, self.length) };
    }
}
