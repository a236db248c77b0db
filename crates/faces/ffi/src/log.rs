//! Shows the program's calls: in the log of `--log api`, and on the timeline of `--trace`.

use crate::{In, Out};
use rukh_aql::Signal;
use rukh_profile::timeline::{self, Span, Track};
use rukh_runtime::{Address, Handle};
use rukh_settings::variable;
use std::any::TypeId;
use std::cell::Cell;
use std::ffi::c_int;
use std::io::Write;
use std::sync::LazyLock;
use std::time::Instant;

static IS_LOGGED: LazyLock<bool> = LazyLock::new(|| {
    let log = rukh_settings::read(variable::LOG, rukh_settings::parse_log);
    log.inspect_err(|reason| rukh_report::error(reason)).is_ok_and(|log| log.is_some())
});
static IS_SHOWN: LazyLock<bool> = LazyLock::new(|| *IS_LOGGED || timeline::is_wanted());

thread_local! {
    /// What the call under way launches. Static destructors make calls too, when this is gone.
    static KERNEL: Cell<Option<String>> = const { Cell::new(None) };
    /// The name of the call under way, if that went to a function which stands in for many.
    static REAL_NAME: Cell<Option<String>> = const { Cell::new(None) };
}

#[inline]
pub fn start() -> Option<Instant> {
    IS_SHOWN.then(Instant::now)
}

#[inline]
pub fn name_kernel(name: &str) {
    if *IS_SHOWN {
        let _ = KERNEL.try_with(|kernel| kernel.set(Some(name.to_owned())));
    }
}

/// For the function that a shim sends all missing ones to. It says that the one of this name is not supported.
pub fn note_unsupported(name: &str) {
    rukh_report::note(&format!("{name} is not supported"));
    rename_call(name);
}

/// The same, with what the user can do about it.
pub fn note_unsupported_with(name: &str, remedy: &str) {
    rukh_report::note(&format!("{name} is not supported: {remedy}"));
    rename_call(name);
}

/// Gives the call under way its real name in the log.
pub fn rename_call(name: &str) {
    if *IS_SHOWN {
        let _ = REAL_NAME.try_with(|real| real.set(Some(name.to_owned())));
    }
}

/// `names` has those of the arguments, with spaces between them.
#[cold]
pub fn finish(start: Instant, name: &str, names: &str, arguments: &[&dyn Shown], result: &dyn Shown) {
    let time = start.elapsed();
    let real_name = REAL_NAME.try_with(Cell::take).ok().flatten();
    let (name, names) = real_name.as_deref().map_or((name, names), |real| (real, ""));
    let argument = |(name, value): (&str, &&dyn Shown)| {
        let written = result.is_success().then(|| value.written()).flatten();
        format!(
            "{}={}{}",
            name.trim_start_matches('_'),
            value.text(),
            written.map_or(String::new(), |it| format!("->{it}"))
        )
    };
    let arguments = Vec::from_iter(names.split_whitespace().zip(arguments).map(argument)).join(", ");
    let result = result.text();
    let kernel = KERNEL.try_with(Cell::take).ok().flatten();
    // SAFETY: the call only reads.
    let thread = unsafe { libc::syscall(libc::SYS_gettid) } as u32;
    if *IS_LOGGED {
        let kernel = kernel.map_or(String::new(), |name| format!("  // {}", rukh_report::terminal::printable(&name)));
        let line = format!("rukh: api[{thread}]: {name}({arguments}) = {result}{kernel}\n");
        let _ = std::io::stderr().write_all(line.as_bytes());
    }
    let details = [("arguments", arguments), ("result", result)].into_iter().collect();
    timeline::add(|| Span::new(name, "api", Track::Thread(thread), start, time, details));
}

/// An argument or a result.
pub trait Shown {
    fn text(&self) -> String;

    /// For a pointer, what a call that succeeded has left there.
    fn written(&self) -> Option<String> {
        None
    }

    fn is_success(&self) -> bool {
        false
    }
}

/// Says how an argument of a new type is shown: `shown_as!(Size: |size| format!("{:?}", size.0))`.
#[macro_export]
macro_rules! shown_as {
    ($($ty:ty),+: |$value:pat_param| $text:expr) => {
        $(impl $crate::log::Shown for $ty {
            fn text(&self) -> String {
                let $value = self;
                $text
            }
        })+
    };
}

shown_as!(u8, u16, u32, i64, f32, f64, bool: |number| number.to_string());
// Addresses have these types too, and no count is as large as they are.
shown_as!(u64, usize: |&number| if number < 1 << 40 { number.to_string() } else { format!("{number:#x}") });
shown_as!(Handle, Address: |it| it.0.text());
shown_as!(Signal: |signal| format!("{:#x}", signal.0));
shown_as!(*const std::ffi::c_void, *const std::ffi::c_char: |pointer| pointer.addr().text());
shown_as!((): |_| "void".to_owned());

/// It is also the status of each library, where 0 is success.
impl Shown for c_int {
    fn text(&self) -> String {
        self.to_string()
    }

    fn is_success(&self) -> bool {
        *self == 0
    }
}

/// A callback.
impl<F> Shown for Option<F> {
    fn text(&self) -> String {
        if self.is_some() { "function" } else { "0" }.to_owned()
    }
}

impl<T: Copy> Shown for In<T> {
    fn text(&self) -> String {
        self.address().text()
    }
}

impl<T: 'static> Shown for Out<T> {
    fn text(&self) -> String {
        self.address().text()
    }

    fn written(&self) -> Option<String> {
        // Room for no results at all may lie anywhere.
        rukh_memory::is_mapped(self.address(), size_of::<T>() as u64).then_some(())?;
        let wide = [TypeId::of::<u64>(), TypeId::of::<usize>(), TypeId::of::<Handle>(), TypeId::of::<Address>()];
        // SAFETY: each arm reads the type that `T` is, or that it wraps.
        unsafe {
            match TypeId::of::<T>() {
                ty if wide.contains(&ty) => self.cast::<u64>().get().ok().map(|it| it.text()),
                ty if ty == TypeId::of::<c_int>() => self.cast::<c_int>().get().ok().map(|it| it.text()),
                ty if ty == TypeId::of::<u32>() => self.cast::<u32>().get().ok().map(|it| it.text()),
                ty if ty == TypeId::of::<f32>() => self.cast::<f32>().get().ok().map(|it| it.text()),
                _ => None,
            }
        }
    }
}
