//! The code between a line that calls CUDA and the driver. nvcc links it into the program, so no library's name gives it away.

use rankline_trace_format::LocationDefinition;

use super::debug_info::readable;

const STUB: &str = "__device_stub_";
const RUNTIME: [&str; 3] = ["libcudart_static_", "__cuda", "__wrapper__device_stub_"];
const HEADERS: [&str; 3] = ["/cuda_runtime.h", "/device_functions.h", ".stub.c"];

/// `relax` for `void solver::relax<double>(double*)`.
fn identifier(function: &str) -> &str {
    let name = function.rsplit("(anonymous namespace)").next().unwrap_or_default();
    name.split(['<', '(']).next().and_then(|name| name.rsplit([' ', ':']).next()).unwrap_or_default()
}

/// Follows a call path outwards.
#[derive(Default)]
pub(super) struct Glue {
    /// nvcc calls a stub from a function that has the name of the kernel.
    kernel: Option<String>,
}

impl Glue {
    pub fn includes(&mut self, LocationDefinition { function, file, .. }: &LocationDefinition) -> bool {
        let name = identifier(function);
        if let Some(mangled) = name.strip_prefix(STUB) {
            self.kernel = Some(identifier(&readable(mangled)).into());
            return true;
        }
        // A function of the program's own may have such a name too, and then has a line.
        let is_api =
            file.is_empty() && name.strip_prefix("cuda").is_some_and(|rest| rest.starts_with(char::is_uppercase));
        is_api
            || RUNTIME.iter().any(|prefix| name.starts_with(prefix))
            || HEADERS.iter().any(|header| file.ends_with(header))
            || self.kernel.take().is_some_and(|kernel| kernel == name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn first_own<'a>(path: &[(&'a str, &str)]) -> Option<&'a str> {
        let mut glue = Glue::default();
        let location = |function: &str, file: &str| LocationDefinition {
            function: function.into(),
            file: file.into(),
            ..Default::default()
        };
        path.iter().find(|(function, file)| !glue.includes(&location(function, file))).map(|(function, _)| *function)
    }

    #[test]
    fn a_path_begins_in_the_programs_own_code() {
        let allocation = [
            ("libcudart_static_418eebf4e9b7", ""),
            ("cudaMalloc", ""),
            ("cudaError cudaMalloc<double>(double**, unsigned long)", "/cuda/include/cuda_runtime.h"),
            ("cudaSetUp()", "app.cu"),
        ];
        assert_eq!(first_own(&allocation), Some("cudaSetUp()"));
        let launch = [
            ("__cudart523", ""),
            ("__cudaLaunchKernel", ""),
            ("__device_stub__ZN6solver5relaxIdEEvPT_l(double*, long)", ""),
            ("void solver::__wrapper__device_stub_relax<double>(double*&, long&)", ""),
            ("void solver::relax<double>(double*, long)", ""),
            ("relax(Grid&)", ""),
        ];
        assert_eq!(first_own(&launch), Some("relax(Grid&)"));
        assert_eq!(first_own(&[launch[2], ("main", "")]), Some("main"));
    }
}
