//! Kernels and copies in Score-P's archives.

use rankline_test_support::{Run, Scratch, project_path, require};

use crate::traces::MS;
use crate::user::User;

fn opens(scratch: &Scratch, archive: &str) -> User {
    let archive = project_path("../shared/otf2-archives").join(archive);
    scratch.rankline(["convert", "--to", "rankline"]).arg(archive).arg("run.rankline").succeed();
    User::opens(scratch, &[scratch.path("run.rankline")])
}

#[test]
fn a_kernel_leads_to_the_call_that_launched_it_and_the_one_that_waited_for_it() {
    require!(project_path("../shared/otf2-archives"));
    let scratch = Scratch::default();
    let mut user = opens(&scratch, "fastotf2-mi300");
    user.expect(&["GPU efficiency", "GPU idle"]);
    let stream = user.rows().into_iter().find(|row| row.contains("HIP[")).unwrap();
    user.click_at(user.place(&stream, 3000 * MS));
    user.expect(&[
        "heavy_kernel(float*, float const*)",
        "hipLaunchKernel, ",
        "hipEventSynchronize, which waited 4.735 s",
    ]);
    user.click("hipEventSynchronize, which");
    user.expect(&["(device)", "running heavy_kernel"]);
}

#[test]
fn a_copy_has_its_size_and_its_direction() {
    require!(project_path("../shared/otf2-archives"));
    let scratch = Scratch::default();
    let mut user = opens(&scratch, "casita-cuda-simple");
    let stream = user.rows().into_iter().find(|row| row.contains("CUDA[0:7]")).unwrap();
    user.click_at(user.place(&stream, 680 * MS));
    user.expect(&["MiB from device to host, at 1.", "cuMemcpyDtoH_v2, which waited"]);
}
