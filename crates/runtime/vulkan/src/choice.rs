//! The Vulkan devices of this machine, and what each lacks.
#![allow(unsafe_code, reason = "it calls Vulkan")]

use ash::vk;
use rukh_memory::PAGE;
use rukh_spirv::{Floats, Natives, Target};
use serde::Serialize;
use std::ops::RangeInclusive;

/// A wave's mask has no more bits, and a wave in more parts would be too much code.
const SUBGROUP_SIZES: RangeInclusive<u32> = 8..=64;

/// In a shader. Mesa's software driver may take minutes even over its lower limit.
const MOST_WORDS: usize = 4_000_000;
const MOST_WORDS_IN_SOFTWARE: usize = 800_000;
/// Drivers keep what is indexed in memory, for every thread that is alive. The software driver keeps it in variables,
/// and takes very long to compile many.
const MOST_PRIVATE_BYTES: u32 = 32 << 10;
const MOST_PRIVATE_BYTES_IN_SOFTWARE: u32 = 4 << 10;
const AMD: u32 = 0x1002;

#[derive(Clone, Debug, Serialize)]
pub struct Description {
    pub number: usize,
    pub name: String,
    /// `discrete`, `integrated`, `virtual`, `cpu` or `other`.
    pub kind: &'static str,
    pub subgroup_size: u32,
    /// What rukh needs of it in vain.
    pub lacks: Vec<&'static str>,
}

pub(crate) struct Candidate {
    pub description: Description,
    pub device: vk::PhysicalDevice,
    /// With its usual size of subgroup.
    pub target: Target,
    /// Those that a pipeline may ask for.
    pub subgroup_sizes: Option<RangeInclusive<u32>>,
    pub most_groups: [u32; 3],
    pub largest_buffer: u64,
    pub has_dot_products: bool,
    pub has_halves: bool,
}

impl Candidate {
    pub fn is_software(&self) -> bool {
        self.description.kind == "cpu"
    }

    /// It reaches the host's memory only over a bus.
    pub fn has_own_memory(&self) -> bool {
        self.description.kind == "discrete"
    }
}

pub(crate) struct Loader {
    pub instance: ash::Instance,
    _entry: ash::Entry,
}

const KINDS: [(vk::PhysicalDeviceType, &str); 4] = [
    (vk::PhysicalDeviceType::DISCRETE_GPU, "discrete"),
    (vk::PhysicalDeviceType::INTEGRATED_GPU, "integrated"),
    (vk::PhysicalDeviceType::VIRTUAL_GPU, "virtual"),
    (vk::PhysicalDeviceType::CPU, "cpu"),
];

pub fn devices() -> Result<Vec<Description>, String> {
    Ok(Loader::open()?.candidates()?.into_iter().map(|candidate| candidate.description).collect())
}

impl Loader {
    /// It is never closed, since a driver's threads may outlive any owner.
    pub fn open() -> Result<&'static Self, String> {
        // SAFETY: the system's loader is trusted, and the structures outlive the call.
        unsafe {
            let entry = ash::Entry::load().map_err(|error| format!("there is no Vulkan loader: {error}"))?;
            let application = vk::ApplicationInfo::default().engine_name(c"rukh").api_version(vk::API_VERSION_1_3);
            let instance =
                entry.create_instance(&vk::InstanceCreateInfo::default().application_info(&application), None);
            let instance = instance.map_err(|error| format!("no Vulkan driver starts: {error}"))?;
            Ok(Box::leak(Box::new(Self { instance, _entry: entry })))
        }
    }

    fn candidates(&self) -> Result<Vec<Candidate>, String> {
        // SAFETY: the instance is alive.
        let devices = unsafe { self.instance.enumerate_physical_devices() };
        let devices = devices.map_err(|error| format!("Vulkan lists no devices: {error}"))?;
        Ok(devices.into_iter().enumerate().map(|(number, device)| self.examine(number, device)).collect())
    }

    /// By its number or a part of its name, or else the best that will do.
    pub fn choose(&self, wanted: Option<&str>) -> Result<Candidate, String> {
        let mut candidates = self.candidates()?;
        let list: Vec<_> =
            candidates.iter().map(|it| format!("{}: {}", it.description.number, it.description.name)).collect();
        if let Some(wanted) = wanted {
            candidates.retain(|Candidate { description, .. }| match wanted.parse::<usize>() {
                Ok(number) => description.number == number,
                Err(_) => description.name.to_lowercase().contains(&wanted.to_lowercase()),
            });
        }
        let rank = |Candidate { description, .. }: &Candidate| {
            (
                !description.lacks.is_empty(),
                KINDS.iter().position(|kind| kind.1 == description.kind).unwrap_or(KINDS.len()),
            )
        };
        let Some(best) = candidates.into_iter().min_by_key(rank) else {
            return Err(match wanted {
                Some(wanted) if !list.is_empty() => {
                    format!("no Vulkan device is {wanted:?}; there are {}", list.join(", "))
                }
                _ => "there is no Vulkan device".to_owned(),
            });
        };
        match &best.description.lacks[..] {
            [] => Ok(best),
            lacks => Err(format!("the Vulkan device {} lacks {}", best.description.name, lacks.join(", "))),
        }
    }

    fn examine(&self, number: usize, device: vk::PhysicalDevice) -> Candidate {
        let instance = &self.instance;
        // SAFETY: the device is one of this instance.
        let (basic, extensions) = unsafe {
            (instance.get_physical_device_properties(device), instance.enumerate_device_extension_properties(device))
        };
        let is_current = basic.api_version >= vk::API_VERSION_1_3;
        let can_import = extensions
            .iter()
            .flatten()
            .any(|it| it.extension_name_as_c_str() == Ok(ash::ext::external_memory_host::NAME));

        let mut of_1_1 = vk::PhysicalDeviceVulkan11Properties::default();
        let mut of_1_2 = vk::PhysicalDeviceVulkan12Properties::default();
        let mut of_1_3 = vk::PhysicalDeviceVulkan13Properties::default();
        let mut of_imports = vk::PhysicalDeviceExternalMemoryHostPropertiesEXT::default();
        let mut has_1_2 = vk::PhysicalDeviceVulkan12Features::default();
        let mut has_1_1 = vk::PhysicalDeviceVulkan11Features::default();
        let mut has = vk::PhysicalDeviceFeatures2::default().push_next(&mut has_1_1).push_next(&mut has_1_2);
        if is_current && can_import {
            let all = vk::PhysicalDeviceProperties2::default().push_next(&mut of_1_1).push_next(&mut of_1_2);
            // SAFETY: the device knows all of these structures.
            unsafe {
                instance.get_physical_device_properties2(
                    device,
                    &mut all.push_next(&mut of_1_3).push_next(&mut of_imports),
                );
                instance.get_physical_device_features2(device, &mut has);
            }
        }
        let has = has.features;
        let of_lanes =
            vk::SubgroupFeatureFlags::VOTE | vk::SubgroupFeatureFlags::BALLOT | vk::SubgroupFeatureFlags::SHUFFLE;
        let needs = [
            (has.shader_int64 != 0, "64-bit integers"),
            (has.shader_float64 != 0, "doubles"),
            (has_1_2.shader_int8 != 0 && has_1_2.storage_buffer8_bit_access != 0, "8-bit stores"),
            (has_1_1.storage_buffer16_bit_access != 0 && has.shader_int16 != 0, "16-bit stores"),
            (of_1_1.subgroup_supported_operations.contains(of_lanes), "shuffles"),
            (SUBGROUP_SIZES.contains(&of_1_1.subgroup_size), "subgroups of 8 to 64"),
            (of_imports.min_imported_host_pointer_alignment <= PAGE, "imports of single pages"),
        ];
        let lacks = match () {
            () if !is_current => vec!["Vulkan 1.3"],
            () if !can_import => vec!["VK_EXT_external_memory_host"],
            () => needs.into_iter().filter(|(holds, _)| !holds).map(|(_, need)| need).collect(),
        };
        let is_software = basic.device_type == vk::PhysicalDeviceType::CPU;
        let is_lavapipe = of_1_2.driver_id == vk::DriverId::MESA_LLVMPIPE;
        let can_choose_size = of_1_3.required_subgroup_size_stages.contains(vk::ShaderStageFlags::COMPUTE);
        Candidate {
            description: Description {
                number,
                name: basic.device_name_as_c_str().unwrap_or_default().to_string_lossy().into_owned(),
                kind: KINDS.iter().find(|kind| kind.0 == basic.device_type).map_or("other", |kind| kind.1),
                subgroup_size: of_1_1.subgroup_size,
                lacks,
            },
            device,
            target: Target {
                subgroup_size: of_1_1.subgroup_size,
                most_invocations: basic.limits.max_compute_work_group_invocations,
                most_lds_bytes: basic.limits.max_compute_shared_memory_size,
                has_wide_atomics: has_1_2.shader_buffer_int64_atomics != 0,
                floats: float_modes(&of_1_2),
                most_private_bytes: if is_software { MOST_PRIVATE_BYTES_IN_SOFTWARE } else { MOST_PRIVATE_BYTES },
                most_words: if is_software { MOST_WORDS_IN_SOFTWARE } else { MOST_WORDS },
                cuts_loops: is_lavapipe,
                runs_in_step: is_lavapipe,
                natives: Natives::default(),
                allows_unaligned: basic.vendor_id == AMD || is_software,
                bounds_lds: basic.vendor_id == AMD,
            },
            subgroup_sizes: can_choose_size.then_some(of_1_3.min_subgroup_size..=of_1_3.max_subgroup_size),
            most_groups: basic.limits.max_compute_work_group_count,
            largest_buffer: of_1_1.max_memory_allocation_size.min(of_1_3.max_buffer_size),
            has_halves: has_1_2.shader_float16 != 0,
            has_dot_products: of_1_3.integer_dot_product4x8_bit_packed_signed_accelerated != 0,
        }
    }
}

/// For singles, doubles and halves.
fn float_modes(has: &vk::PhysicalDeviceVulkan12Properties<'_>) -> [Floats; 3] {
    use vk::ShaderFloatControlsIndependence as Independence;
    // Widths that share one control get a mode only if all of them have it.
    let by_width = |independence, flags: [vk::Bool32; 3]| {
        let [single, double, half] = flags.map(|flag| flag != 0);
        match independence {
            Independence::ALL => [single, double, half],
            Independence::TYPE_32_ONLY => [single, double && half, double && half],
            _ => [single && double && half; 3],
        }
    };
    let keeps_denormals = by_width(
        has.denorm_behavior_independence,
        [has.shader_denorm_preserve_float32, has.shader_denorm_preserve_float64, has.shader_denorm_preserve_float16],
    );
    let rounds_to_nearest = by_width(
        has.rounding_mode_independence,
        [
            has.shader_rounding_mode_rte_float32,
            has.shader_rounding_mode_rte_float64,
            has.shader_rounding_mode_rte_float16,
        ],
    );
    let keeps_specials = [
        has.shader_signed_zero_inf_nan_preserve_float32,
        has.shader_signed_zero_inf_nan_preserve_float64,
        has.shader_signed_zero_inf_nan_preserve_float16,
    ];
    let flushes_singles =
        has.shader_denorm_flush_to_zero_float32 != 0 && has.denorm_behavior_independence != Independence::NONE;
    [0, 1, 2].map(|width| Floats {
        can_keep_denormals: keeps_denormals[width],
        can_flush_denormals: width == 0 && flushes_singles,
        can_keep_specials: keeps_specials[width] != 0,
        can_round_to_nearest: rounds_to_nearest[width],
    })
}
