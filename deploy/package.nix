{ lib, rustPlatform }:

rustPlatform.buildRustPackage {
  pname = "sitrep";
  version = (builtins.fromTOML (builtins.readFile ../Cargo.toml)).workspace.package.version;
  src = builtins.path {
    name = "sitrep-source";
    path = ../.;
    filter = path: _: !builtins.elem (baseNameOf path) [ ".git" "node_modules" "target" ];
  };
  cargoLock.lockFile = ../Cargo.lock;
  cargoBuildFlags = [ "--package" "sitrep" ];
  # The tests need namespaces and real harnesses.
  doCheck = false;
  meta = {
    mainProgram = "sitrep";
    license = [ lib.licenses.mit lib.licenses.asl20 ];
  };
}
