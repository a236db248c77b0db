//! Formats what a kernel prints. The C library converts each value, and its streams keep the order with the host's
//! text.
#![allow(unsafe_code, reason = "the C library formats and prints")]

use std::ffi::{CString, c_char, c_int};

/// A width or a precision beyond this is taken for a mistake, and cut.
const WIDEST: i64 = 1 << 20;

unsafe extern "C" {
    static stdout: *mut libc::FILE;
    static stderr: *mut libc::FILE;
}

/// Each argument is a word. A string lies among them, with its 0, filled up to whole words.
pub fn take_word(arguments: &mut &[u8]) -> Option<u64> {
    arguments.split_off(..8)?.first_chunk().map(|word| u64::from_le_bytes(*word))
}

pub fn take_string<'a>(arguments: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = arguments.iter().position(|&byte| byte == 0)?;
    arguments.split_off(..(length + 1).next_multiple_of(8).min(arguments.len())).map(|padded| &padded[..length])
}

/// Flushes when it is dropped, so that text shows even if the kernel never ends.
#[derive(Default)]
pub struct Output {
    has_printed: bool,
}

impl Output {
    /// Gives the number of bytes.
    pub fn print(&mut self, to_errors: bool, text: &[u8]) -> usize {
        self.has_printed |= !to_errors;
        // SAFETY: the streams are the C library's, and the text is as long as it is said to be.
        let written =
            unsafe { libc::fwrite(text.as_ptr().cast(), 1, text.len(), if to_errors { stderr } else { stdout }) };
        if written < text.len() {
            pass_on_broken_pipe();
        }
        written
    }
}

impl Drop for Output {
    fn drop(&mut self) {
        // SAFETY: the stream is the C library's.
        if self.has_printed && unsafe { libc::fflush(stdout) } != 0 {
            pass_on_broken_pipe();
        }
    }
}

/// After a write that failed. `SIGPIPE` goes to the thread that wrote, and rukh's threads block all signals.
fn pass_on_broken_pipe() {
    if std::io::Error::last_os_error().kind() == std::io::ErrorKind::BrokenPipe {
        // SAFETY: the program gets the signal that its own write would have brought.
        unsafe { libc::kill(libc::getpid(), libc::SIGPIPE) };
    }
}

/// The text ends where the arguments do, or at a conversion that C does not have.
pub fn render(mut format: &[u8], mut arguments: &[u8]) -> Vec<u8> {
    let mut text = Vec::new();
    while let Some(&byte) = format.split_off_first() {
        if byte != b'%' || format.starts_with(b"%") && format.split_off_first().is_some() {
            text.push(byte);
        } else if let Some(converted) = convert(&mut format, &mut arguments) {
            text.extend(converted);
        } else {
            break;
        }
    }
    text
}

fn take_while<'a>(format: &mut &'a [u8], set: &[u8]) -> &'a [u8] {
    format.split_off(..format.iter().take_while(|byte| set.contains(byte)).count()).unwrap_or_default()
}

/// A width or a precision, from the format or by `*` from the arguments.
fn take_number(format: &mut &[u8], arguments: &mut &[u8]) -> Option<c_int> {
    let number = match format.strip_prefix(b"*") {
        Some(rest) => {
            *format = rest;
            (take_word(arguments)? as i32).into()
        }
        None => take_while(format, b"0123456789")
            .iter()
            .fold(0, |number, digit| WIDEST.min(10 * number + i64::from(digit - b'0'))),
    };
    Some(number.clamp(-WIDEST, WIDEST) as c_int)
}

/// The conversion is built anew from its parts, so that the C library never reads an argument that is not there.
fn convert(format: &mut &[u8], arguments: &mut &[u8]) -> Option<Vec<u8>> {
    let flags = take_while(format, b"-+ #0'");
    let width = take_number(format, arguments)?;
    let precision = if take_while(format, b".").is_empty() { -1 } else { take_number(format, arguments)? };
    let size = take_while(format, b"hlLqjzt");
    let letter = *format.split_off_first()?;
    let specify = |size: &[u8]| CString::new([b"%", flags, b"*.*", size, &[letter]].concat()).ok();
    macro_rules! by_c {
        ($size:expr, $value:expr) => {{
            let specification = specify($size)?;
            let value = $value;
            // SAFETY: the conversion takes a width, a precision and one value of this type.
            measured(|to, room| unsafe { libc::snprintf(to, room, specification.as_ptr(), width, precision, value) })
        }};
    }
    match letter {
        b'd' | b'i' | b'o' | b'u' | b'x' | b'X' => match size {
            b"" | b"h" | b"hh" => by_c!(size, take_word(arguments)? as c_int),
            _ => by_c!(b"ll", take_word(arguments)?),
        },
        b'c' => by_c!(b"", take_word(arguments)? as c_int),
        b'f' | b'F' | b'e' | b'E' | b'g' | b'G' | b'a' | b'A' => by_c!(b"", f64::from_bits(take_word(arguments)?)),
        b'p' => by_c!(b"", take_word(arguments)? as *const u8),
        b's' => {
            let string = CString::new(take_string(arguments)?).ok()?;
            by_c!(b"", string.as_ptr())
        }
        b'n' => take_word(arguments).map(|_| Vec::new()),
        _ => None,
    }
}

fn measured(write: impl Fn(*mut c_char, usize) -> c_int) -> Option<Vec<u8>> {
    let mut text = vec![0u8; 64];
    loop {
        let length = usize::try_from(write(text.as_mut_ptr().cast(), text.len())).ok()?;
        if length < text.len() {
            text.truncate(length);
            return Some(text);
        }
        text.resize(length + 1, 0);
    }
}
