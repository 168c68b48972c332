//! Programs, their kernels and the kernels' parameters.

use std::ffi::CString;
use std::fmt;
use std::ptr;
use std::sync::Arc;

use opencl3::error_codes::{
    CL_BUILD_PROGRAM_FAILURE, CL_INVALID_BUILD_OPTIONS, CL_KERNEL_ARG_INFO_NOT_AVAILABLE,
};
use opencl3::kernel as k;
use opencl3::program as p;

use super::variants::Launches;
use super::{Arguments, Backlog, Context, RawHandle, failed, serial};
use crate::error::{Error, Result};

#[derive(Debug)]
pub(crate) struct Program {
    handle: RawHandle,
    pub kernel_names: Vec<String>,
    launches: Option<Arc<Launches>>,
}

fn c_string(text: &str) -> Result<CString> {
    CString::new(text).map_err(|_| Error::invalid(format!("{text:?} holds a NUL character")))
}

impl Program {
    pub(super) fn build(context: &Context, source: &str, options: &str) -> Result<Self> {
        match Self::build_with(context, source, &format!("-cl-kernel-arg-info {options}")) {
            // With that option, NVIDIA's compiler makes invalid PTX of a kernel without parameters.
            Err(Error::Build { log }) if log.contains("Parsing error near '}'") => {
                Self::build_with(context, source, options)
            }
            built => built,
        }
    }

    fn build_with(context: &Context, source: &str, options: &str) -> Result<Self> {
        let _serial = serial();
        let all_options = c_string(&format!("{} {options}", context.options))?;
        // To the driver, a length of 0 means that the text ends in NUL.
        let source = format!("{source}\n");
        let raw = p::create_program_with_source(context.handle.raw, &[&source])
            .map_err(failed("clCreateProgramWithSource"))?;
        let handle = RawHandle { raw, release: p::release_program };
        let device = context.device.id();
        if let Err(code) = p::build_program(raw, &[device], &all_options, None, ptr::null_mut()) {
            let log = p::get_program_build_info(raw, device, p::CL_PROGRAM_BUILD_LOG)
                .map(String::from)
                .unwrap_or_default();
            let log = log.trim();
            return Err(match code {
                // The second log is how rusticl refuses options.
                CL_BUILD_PROGRAM_FAILURE if !log.contains("create Clang invocation") => {
                    Error::Build { log: log.to_owned() }
                }
                CL_INVALID_BUILD_OPTIONS | CL_BUILD_PROGRAM_FAILURE => {
                    Error::Build { log: format!("the options {options:?} are not valid. {log}") }
                }
                _ => failed("clBuildProgram")(code),
            });
        }
        let names = p::get_program_info(raw, p::CL_PROGRAM_KERNEL_NAMES)
            .map_err(failed("clGetProgramInfo"))?;
        let kernel_names = String::from(names).split_terminator(';').map(str::to_owned).collect();
        let launches = context.keeps_variants_apart.then(|| Launches::of(&source));
        Ok(Self { handle, kernel_names, launches })
    }
}

/// Where a parameter points.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Space {
    Global,
    Constant,
    Local,
    /// It is passed by value.
    Private,
}

/// What a kernel may do with an image.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Access {
    Read,
    Write,
    ReadWrite,
}

impl fmt::Display for Access {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Read => "read_only",
            Self::Write => "write_only",
            Self::ReadWrite => "read_write",
        })
    }
}

/// A parameter as the kernel's source has it.
#[derive(Clone, Debug)]
pub(crate) struct KernelParameter {
    pub name: String,
    /// Typedefs are not resolved. Pointers end in `*`.
    pub type_name: String,
    pub space: Space,
    pub is_const: bool,
    /// Present for an image.
    pub access: Option<Access>,
}

impl KernelParameter {
    pub fn is_writable(&self) -> bool {
        self.space == Space::Global && !self.is_const
    }
}

#[derive(Debug)]
pub(crate) struct Kernel {
    pub(super) handle: RawHandle,
    pub parameter_count: usize,
    pub max_group_size: usize,
    /// From `reqd_work_group_size`.
    pub required_group: Option<[usize; 3]>,
    /// The local memory that the kernel declares itself.
    pub local_memory: u64,
    /// Its name and its program's launches, if the driver needs those in order.
    pub(super) launches: Option<(Arc<str>, Arc<Launches>)>,
    pub arguments: Arguments,
    backlog: Arc<Backlog>,
}

impl Drop for Kernel {
    fn drop(&mut self) {
        self.backlog.issue();
    }
}

impl Kernel {
    pub fn new(context: &Context, program: &Program, name: &str) -> Result<Self> {
        let _serial = serial();
        let raw = k::create_kernel(program.handle.raw, &c_string(name)?)
            .map_err(failed("clCreateKernel"))?;
        let handle = RawHandle { raw, release: k::release_kernel };
        let count =
            k::get_kernel_info(raw, k::CL_KERNEL_NUM_ARGS).map_err(failed("clGetKernelInfo"))?;
        let count = u32::from(count) as usize;
        let group = |what| {
            k::get_kernel_work_group_info(raw, context.device.id(), what)
                .map_err(failed("clGetKernelWorkGroupInfo"))
        };
        let required = Vec::<usize>::from(group(k::CL_KERNEL_COMPILE_WORK_GROUP_SIZE)?);
        Ok(Self {
            handle,
            launches: program.launches.clone().map(|launches| (name.into(), launches)),
            parameter_count: count,
            arguments: Arguments::new(count),
            backlog: context.backlog.clone(),
            max_group_size: group(k::CL_KERNEL_WORK_GROUP_SIZE)?.into(),
            required_group: required.try_into().ok().filter(|sizes| *sizes != [0; 3]),
            local_memory: group(k::CL_KERNEL_LOCAL_MEM_SIZE)?.into(),
        })
    }

    /// `None` if the driver does not keep this.
    pub fn parameters(&self) -> Result<Option<Vec<KernelParameter>>> {
        let _serial = serial();
        let describe = |index: usize| {
            let info = |what| k::get_kernel_arg_info(self.handle.raw, index as u32, what);
            Ok(KernelParameter {
                name: info(k::CL_KERNEL_ARG_NAME)?.into(),
                type_name: info(k::CL_KERNEL_ARG_TYPE_NAME)?.into(),
                space: match u32::from(info(k::CL_KERNEL_ARG_ADDRESS_QUALIFIER)?) {
                    k::CL_KERNEL_ARG_ADDRESS_GLOBAL => Space::Global,
                    k::CL_KERNEL_ARG_ADDRESS_CONSTANT => Space::Constant,
                    k::CL_KERNEL_ARG_ADDRESS_LOCAL => Space::Local,
                    _ => Space::Private,
                },
                is_const: u64::from(info(k::CL_KERNEL_ARG_TYPE_QUALIFIER)?)
                    & u64::from(k::CL_KERNEL_ARG_TYPE_CONST)
                    != 0,
                access: match u32::from(info(k::CL_KERNEL_ARG_ACCESS_QUALIFIER)?) {
                    k::CL_KERNEL_ARG_ACCESS_READ_ONLY => Some(Access::Read),
                    k::CL_KERNEL_ARG_ACCESS_WRITE_ONLY => Some(Access::Write),
                    k::CL_KERNEL_ARG_ACCESS_READ_WRITE => Some(Access::ReadWrite),
                    _ => None,
                },
            })
        };
        match (0..self.parameter_count).map(describe).collect() {
            Ok(parameters) => Ok(Some(parameters)),
            Err(CL_KERNEL_ARG_INFO_NOT_AVAILABLE) => Ok(None),
            Err(code) => Err(failed("clGetKernelArgInfo")(code)),
        }
    }
}
