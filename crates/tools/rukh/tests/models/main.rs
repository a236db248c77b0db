//! OpenCL, OpenMP, MPI and CUDA's libraries, each through the runtime that Debian ships. `scripts/test --rocm` runs
//! these.

#[path = "../support/mod.rs"]
mod support;

mod current_rocm {
    use crate::support::{Ran, finish, in_root, source};

    /// The script runs under rukh in an empty directory. `$0` is the folder of these tests.
    fn run(release: &str, packages: &str, flags: &[&str], script: &str) -> Ran {
        let directory = tempfile::tempdir().expect("a directory");
        let script = format!("cd \"$1\"\n{script}");
        let mut rukh = in_root(release, packages);
        finish(rukh.arg("run").args(flags).args(["bash", "-ec", &script]).arg(source("models")).arg(directory.path()))
    }

    fn assert_right(ran: &Ran, times: usize) {
        assert_eq!((ran.status, ran.output.matches("is right").count()), (0, times), "{ran:#?}");
    }

    #[test]
    #[ignore = "needs a root with a current ROCm"]
    fn opencl() {
        let script = "gcc -w $0/opencl.c -lOpenCL -lm; ./a.out";
        for gpu in ["gfx90a", "gfx1100"] {
            assert_right(&run("rocm6", "rocm-opencl-icd,ocl-icd-opencl-dev", &["--gpu", gpu], script), 1);
        }
    }

    #[test]
    #[ignore = "needs a root with a current ROCm"]
    fn openmp_from_clang() {
        let script = "clang-21 -O2 -fopenmp --offload-arch=gfx1100 $0/openmp.c; ./a.out
            clang-21 -O2 -fopenmp --offload-arch=gfx90a -DUNIFIED $0/openmp.c; HSA_XNACK=1 ./a.out";
        assert_right(&run("rocm6", "libomp-21-dev,liboffload-21-dev", &[], script), 2);
    }

    #[test]
    #[ignore = "needs a root with a current ROCm"]
    fn openmp_from_gcc() {
        let script = "gcc -O2 -fopenmp -foffload=amdgcn-amdhsa -foffload-options=-march=gfx90a -fcf-protection=none \
            -fno-stack-protector $0/openmp.c; ./a.out";
        let ran = run("rocm6", "gcc-offload-amdgcn", &[], script);
        assert_right(&ran, 1);
        assert!(ran.output.contains("the device prints 42\n"), "{ran:#?}");
    }

    #[test]
    #[ignore = "needs a root with a current ROCm"]
    fn cub_and_thrust_in_cuda_source() {
        let mut rukh = in_root("rocm6", "libhipcub-dev,librocthrust-dev");
        assert_right(&finish(rukh.arg("run").arg(source("models/cub_and_thrust.cu"))), 1);
    }

    #[test]
    #[ignore = "needs a root with a current ROCm"]
    fn mpi_on_one_host_and_on_two() {
        let script = r#"
            hipcc --offload-arch=gfx1030 $0/../../../../../examples/halo.hip \
                $(mpicxx --showme:compile) $(mpicxx --showme:link)
            export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
            unshare --net bash -ec 'ip link set lo up; mpirun --oversubscribe -n 3 ./a.out'
            # Open MPI 6's own TCP finds no way between the namespaces, with or without rukh. libfabric's does.
            over_tcp='--mca pml cm --mca mtl ofi --mca opal_common_ofi_provider_include tcp'
            $0/two_hosts mpirun --mca plm_ssh_agent $0/on_second_host $over_tcp --host 10.0.0.1,10.0.0.2 ./a.out"#;
        assert_right(&run("rocm6", "libopenmpi-dev,iproute2", &[], script), 5);
    }

    #[test]
    #[ignore = "needs a root with a current ROCm"]
    fn amds_rccl_on_two_hosts() {
        let script = r#"
            hipcc --offload-arch=gfx90a -w $0/all_reduce.hip -lrccl
            $0/two_hosts bash -ec "./a.out 0 & $0/on_second_host 10.0.0.2 ./a.out 1; wait \$!""#;
        assert_right(&run("rocm7", "librccl-dev,iproute2", &["--system", "rccl"], script), 2);
    }
}
