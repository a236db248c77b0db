//! LLVM's C interface, loaded at run time. The declarations follow `llvm-c`, and hold from version 15 on.
#![allow(unsafe_code, reason = "it calls a C library")]

use crate::{Effort, Job};
use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::path::Path;
use std::ptr::null_mut;

const NO_OPTIMISATION: c_int = 0;
const DEFAULT_OPTIMISATION: c_int = 2;
const POSITION_INDEPENDENT: c_int = 2;
const SMALL_CODE: c_int = 3;
const OBJECT_FILE: c_int = 1;
const RETURN_STATUS: c_int = 2;

type Handle = *mut c_void;
type Message = *mut *mut c_char;

macro_rules! interface {
    ($($name:ident($($argument:ty),*) $(-> $result:ty)?;)*) => {
        #[allow(non_snake_case)]
        pub(crate) struct Library {
            $($name: unsafe extern "C" fn($($argument),*) $(-> $result)?,)*
            library: &'static libloading::Library,
            major: u32,
        }

        impl Library {
            fn bind(library: &'static libloading::Library, major: u32) -> Result<Self, libloading::Error> {
                // SAFETY: each type is that of the function in LLVM's headers, and the library is never unloaded.
                unsafe { Ok(Self { $($name: *library.get(stringify!($name).as_bytes())?,)* library, major }) }
            }
        }
    };
}

interface! {
    LLVMContextCreate() -> Handle;
    LLVMContextDispose(Handle);
    LLVMCreateMemoryBufferWithMemoryRangeCopy(*const u8, usize, *const c_char) -> Handle;
    LLVMParseIRInContext(Handle, Handle, *mut Handle, Message) -> c_int;
    LLVMCreateMemoryBufferWithContentsOfFile(*const c_char, *mut Handle, Message) -> c_int;
    LLVMGetBitcodeModuleInContext(Handle, Handle, *mut Handle, Message) -> c_int;
    LLVMLinkModules2(Handle, Handle) -> c_int;
    LLVMVerifyModule(Handle, c_int, Message) -> c_int;
    LLVMGetTargetFromTriple(*const c_char, *mut Handle, Message) -> c_int;
    LLVMCreateTargetMachine(Handle, *const c_char, *const c_char, *const c_char, c_int, c_int, c_int) -> Handle;
    LLVMDisposeTargetMachine(Handle);
    LLVMCreateTargetDataLayout(Handle) -> Handle;
    LLVMSetModuleDataLayout(Handle, Handle);
    LLVMDisposeTargetData(Handle);
    LLVMSetTarget(Handle, *const c_char);
    LLVMCreatePassBuilderOptions() -> Handle;
    LLVMDisposePassBuilderOptions(Handle);
    LLVMRunPasses(Handle, *const c_char, Handle, Handle) -> Handle;
    LLVMGetErrorMessage(Handle) -> *mut c_char;
    LLVMTargetMachineEmitToMemoryBuffer(Handle, Handle, c_int, Message, *mut Handle) -> c_int;
    LLVMGetBufferStart(Handle) -> *const u8;
    LLVMGetBufferSize(Handle) -> usize;
    LLVMDisposeMemoryBuffer(Handle);
}

impl Library {
    pub fn load(path: &Path) -> Result<Self, String> {
        // SAFETY: the user or the system vouches for the library, and this process does nothing but run it.
        let library = unsafe { libloading::Library::new(path) }.map_err(|error| error.to_string())?;
        let library = &*Box::leak(Box::new(library));
        let mut major = 15;
        // SAFETY: the function came with version 16, and has had this type since. It skips null pointers.
        unsafe {
            if let Ok(version) = library.get::<unsafe extern "C" fn(*mut u32, *mut u32, *mut u32)>(b"LLVMGetVersion") {
                version(&mut major, null_mut(), null_mut());
            }
        }
        Self::bind(library, major).map_err(|error| error.to_string())
    }

    fn initialize(&self, triple: &str) -> Result<(), String> {
        let back_end = match triple.split('-').next() {
            Some("amdgcn") => "AMDGPU",
            Some("aarch64") => "AArch64",
            _ => "X86",
        };
        for part in ["TargetInfo", "Target", "TargetMC", "AsmPrinter", "AsmParser"] {
            // SAFETY: these functions take nothing, and may be called at any time and again.
            unsafe {
                let name = format!("LLVMInitialize{back_end}{part}");
                let found = self.library.get::<unsafe extern "C" fn()>(name.as_bytes());
                found.map_err(|_| format!("this LLVM has no {back_end} back end"))?();
            }
        }
        Ok(())
    }

    pub fn compile(&self, job: &Job, effort: Effort) -> Result<Vec<u8>, String> {
        self.initialize(job.triple)?;
        let triple = c_text(job.triple)?;
        let cpu = c_text(job.cpu)?;
        let features = c_text(job.features)?;
        let mut target = null_mut();
        // SAFETY: each handle is used between the calls that make and dispose of it. The context owns the module.
        unsafe {
            check(|message| (self.LLVMGetTargetFromTriple)(triple.as_ptr(), &mut target, message))?;
            let machine = (self.LLVMCreateTargetMachine)(
                target,
                triple.as_ptr(),
                cpu.as_ptr(),
                features.as_ptr(),
                if effort == Effort::Full { DEFAULT_OPTIMISATION } else { NO_OPTIMISATION },
                POSITION_INDEPENDENT,
                SMALL_CODE,
            );
            let context = (self.LLVMContextCreate)();
            let object = self.compile_in(context, machine, job);
            (self.LLVMContextDispose)(context);
            (self.LLVMDisposeTargetMachine)(machine);
            object
        }
    }

    unsafe fn compile_in(&self, context: Handle, machine: Handle, job: &Job) -> Result<Vec<u8>, String> {
        // From version 18 on, the pass aborts if one round was not enough, unless told not to look.
        let combine = if self.major >= 18 { "instcombine<no-verify-fixpoint>" } else { "instcombine" };
        let ir = job.ir;
        let triple = c_text(job.triple)?;
        let passes = c_text(job.passes.replace("instcombine", combine))?;
        let mut module = null_mut();
        let mut buffer = null_mut();
        // SAFETY: the caller's handles are live. Parsing consumes the text's buffer.
        unsafe {
            let text = (self.LLVMCreateMemoryBufferWithMemoryRangeCopy)(ir.as_ptr(), ir.len(), c"kernel".as_ptr());
            check(|message| (self.LLVMParseIRInContext)(context, text, &mut module, message))?;
            check(|message| (self.LLVMVerifyModule)(module, RETURN_STATUS, message))?;
            let layout = (self.LLVMCreateTargetDataLayout)(machine);
            (self.LLVMSetModuleDataLayout)(module, layout);
            (self.LLVMDisposeTargetData)(layout);
            (self.LLVMSetTarget)(module, triple.as_ptr());
            if let Some(bitcode) = job.bitcode {
                self.link(context, module, bitcode).map_err(|error| format!("{}: {error}", bitcode.display()))?;
            }

            let options = (self.LLVMCreatePassBuilderOptions)();
            let error = (self.LLVMRunPasses)(module, passes.as_ptr(), machine, options);
            (self.LLVMDisposePassBuilderOptions)(options);
            if !error.is_null() {
                return Err(CStr::from_ptr((self.LLVMGetErrorMessage)(error)).to_string_lossy().into_owned());
            }

            check(|message| {
                (self.LLVMTargetMachineEmitToMemoryBuffer)(machine, module, OBJECT_FILE, message, &mut buffer)
            })?;
            let object =
                std::slice::from_raw_parts((self.LLVMGetBufferStart)(buffer), (self.LLVMGetBufferSize)(buffer))
                    .to_vec();
            (self.LLVMDisposeMemoryBuffer)(buffer);
            Ok(object)
        }
    }

    /// Only the functions that the module calls are read.
    unsafe fn link(&self, context: Handle, module: Handle, bitcode: &Path) -> Result<(), String> {
        let path = c_text(bitcode.as_os_str().as_encoded_bytes())?;
        let mut buffer = null_mut();
        let mut other = null_mut();
        // SAFETY: the caller's handles are live. Reading consumes the buffer, and linking the other module.
        unsafe {
            check(|message| (self.LLVMCreateMemoryBufferWithContentsOfFile)(path.as_ptr(), &mut buffer, message))?;
            check(|message| (self.LLVMGetBitcodeModuleInContext)(context, buffer, &mut other, message))?;
            check(|_| (self.LLVMLinkModules2)(module, other))
        }
    }
}

fn c_text(text: impl Into<Vec<u8>>) -> Result<CString, String> {
    CString::new(text).map_err(|error| error.to_string())
}

/// For a call that returns true on failure, and then leaves a message.
unsafe fn check(call: impl FnOnce(Message) -> c_int) -> Result<(), String> {
    let mut message = null_mut();
    match call(&mut message) {
        0 => Ok(()),
        _ if message.is_null() => Err("LLVM gave no reason".to_owned()),
        // SAFETY: the call left a C string.
        _ => Err(unsafe { CStr::from_ptr(message) }.to_string_lossy().lines().take(2).collect::<Vec<_>>().join(" ")),
    }
}
