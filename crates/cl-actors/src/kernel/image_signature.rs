//! The part of the signature check that is about images and samplers.

use super::argument::{Argument, Role};
use crate::device::Device;
use crate::driver::{Access, KernelParameter, Space};
use crate::error::{Error, Result};

/// An error if the device lacks what the argument needs.
pub(super) fn check_support(argument: &Argument, device: &Device) -> Result<()> {
    match argument.role {
        Role::Image(kind, _) => device.check_images(Some(kind)),
        Role::NewImage(kind, _) => {
            device.check_images(Some(kind))?;
            let has_writes = device.info().extensions.iter().any(|name| name == WRITES_3D);
            if kind.dimensions == 3 && !has_writes {
                return Err(Error::Unsupported(format!(
                    "{} cannot write 3D images, since it lacks {WRITES_3D}; write an array, and pass it to to_image",
                    device.name()
                )));
            }
            Ok(())
        }
        Role::Sampler(sampler) if !sampler.is_defined() => {
            Err(Error::invalid(format!("{sampler:?} repeats the image, so it must be normalized")))
        }
        Role::Sampler(_) => device.check_images(None),
        _ => Ok(()),
    }
}

const WRITES_3D: &str = "cl_khr_3d_image_writes";

/// How a parameter compares with its declaration.
pub(super) enum Verdict {
    /// Neither is an image or a sampler.
    Unrelated,
    Fits,
    Differs(String),
    /// The parameter's type is a typedef, which must stand for this.
    Unknown(String),
}

pub(super) fn compare(argument: &Argument, parameter: &KernelParameter) -> Verdict {
    let real = parameter.type_name.as_str();
    let (access, name) = match argument.role {
        Role::Image(kind, _) => (Some(Access::Read), format!("image{}d_t", kind.dimensions)),
        Role::NewImage(kind, _) => (Some(Access::Write), format!("image{}d_t", kind.dimensions)),
        Role::Sampler(_) => (None, "sampler_t".to_owned()),
        _ if real == "sampler_t" => {
            return Verdict::Differs("is a sampler: declare it with sampler".to_owned());
        }
        _ if parameter.access.is_some() => {
            return Verdict::Differs(
                "is an image: declare it with image or image_output".to_owned(),
            );
        }
        _ => return Verdict::Unrelated,
    };
    let declared = access.map_or(name.clone(), |access| format!("{access} {name}"));
    let is_built_in = real == "sampler_t" || (real.starts_with("image") && real.ends_with("_t"));
    if parameter.access == Some(Access::ReadWrite) {
        Verdict::Differs("cannot be used: read one image and write another".to_owned())
    } else if parameter.access != access
        || (access.is_none() && parameter.space != Space::Private)
        || (is_built_in && real != name)
    {
        Verdict::Differs(format!("is declared as a {declared}"))
    } else if is_built_in {
        Verdict::Fits
    } else {
        Verdict::Unknown(declared)
    }
}
