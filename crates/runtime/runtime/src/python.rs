//! The lines of Python that led to a call, where the process is Python 3.9 or later.
#![allow(unsafe_code, reason = "it calls Python's C API")]

use rukh_memory::{ScriptFrame, Trace};
use rukh_settings::Checks;
use std::ffi::{CStr, c_char, c_int, c_void};

const MOST_FRAMES: usize = 24;

type Object = *mut c_void;

/// Calls a function of the process, or returns `None` if it has none of that name.
macro_rules! call {
    ($name:literal $(, $argument:expr => $ty:ty)* ; $result:ty) => {{
        let function = std::ptr::NonNull::new(libc::dlsym(libc::RTLD_DEFAULT, $name.as_ptr()))?;
        type Function = unsafe extern "C" fn($($ty),*) -> $result;
        std::mem::transmute::<std::ptr::NonNull<c_void>, Function>(function)($($argument),*)
    }};
}

/// With Python's calls if a check is on, since to get those takes time.
pub fn trace() -> Trace {
    let script = (Checks::chosen() != Checks::default()).then(frames).flatten();
    Trace { script: script.unwrap_or_default(), ..Trace::here() }
}

fn frames() -> Option<Vec<ScriptFrame>> {
    // SAFETY: the signatures are those of Python's headers. The first few need no lock, and the rest have it.
    unsafe {
        let own = call!(c"PyGILState_GetThisThreadState"; Object);
        (!own.is_null() && call!(c"Py_IsInitialized"; c_int) != 0).then_some(())?;
        // Another thread could hold Python's lock while it waits for one that the caller holds.
        let interpreter = call!(c"PyInterpreterState_Main"; Object);
        let is_alone = call!(c"PyInterpreterState_ThreadHead", interpreter => Object; Object) == own
            && call!(c"PyThreadState_Next", own => Object; Object).is_null();
        (is_alone || call!(c"PyGILState_Check"; c_int) != 0).then_some(())?;
        let before = call!(c"PyGILState_Ensure"; c_int);
        let frames = frames_of(own);
        call!(c"PyGILState_Release", before => c_int; ());
        frames
    }
}

/// # Safety
/// The caller holds Python's lock.
unsafe fn frames_of(thread: Object) -> Option<Vec<ScriptFrame>> {
    let mut frames = Vec::new();
    // SAFETY: as the caller promises. Each new reference is given back.
    unsafe {
        let mut frame = call!(c"PyThreadState_GetFrame", thread => Object; Object);
        while !frame.is_null() && frames.len() < MOST_FRAMES {
            let code = call!(c"PyFrame_GetCode", frame => Object; Object);
            let line = call!(c"PyFrame_GetLineNumber", frame => Object; c_int) as u32;
            let names = text_of(code, c"co_name").zip(text_of(code, c"co_filename"));
            frames.extend(names.map(|(function, file)| ScriptFrame { function, file, line }));
            let caller = call!(c"PyFrame_GetBack", frame => Object; Object);
            call!(c"Py_DecRef", code => Object; ());
            call!(c"Py_DecRef", frame => Object; ());
            frame = caller;
        }
        call!(c"Py_DecRef", frame => Object; ());
    }
    Some(frames)
}

/// # Safety
/// As above, and `attribute` is one of the object's strings.
unsafe fn text_of(object: Object, attribute: &CStr) -> Option<String> {
    // SAFETY: as the caller promises. The text lives as long as its string.
    unsafe {
        let string = call!(c"PyObject_GetAttrString", object => Object, attribute.as_ptr() => *const c_char; Object);
        let bytes = call!(c"PyUnicode_AsUTF8", string => Object; *const c_char);
        let text = (!bytes.is_null()).then(|| CStr::from_ptr(bytes).to_string_lossy().into_owned());
        if text.is_none() {
            call!(c"PyErr_Clear"; ());
        }
        call!(c"Py_DecRef", string => Object; ());
        text
    }
}
