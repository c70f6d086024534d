# A Home Manager module for sitrep's agent. docs/home-manager.md says how to use it.
{ config, lib, pkgs, osConfig ? null, ... }:

let
  cfg = config.services.sitrep;
  program = "${cfg.package}/bin/sitrep";

  # There is no osConfig outside NixOS, and hostName is empty where DHCP gives it.
  hostName = osConfig.networking.hostName or "";

  # sitrep tells which harnesses are installed by looking here.
  path = lib.concatStringsSep ":" (cfg.extraPath ++ [
    "${config.home.profileDirectory}/bin"
    "/run/current-system/sw/bin"
    "/usr/local/bin"
    "/usr/bin"
    "/bin"
  ]);
  environment = [
    "XDG_CONFIG_HOME=${config.xdg.configHome}"
    "XDG_STATE_HOME=${config.xdg.stateHome}"
  ];

  configFile = (pkgs.formats.toml { }).generate "sitrep-config.toml"
    ({ format = 1; } // (if cfg.name == null then { } else { inherit (cfg) name; }) // cfg.settings);

  setup = lib.escapeShellArgs ([ "env" "PATH=${path}" ] ++ environment ++ [ program "setup" ]
    ++ lib.concatMap (harness: [ "--harness" harness ]) cfg.harnesses);
in
{
  options.services.sitrep = {
    enable = lib.mkEnableOption "sitrep's agent, and its indicator inside each harness";

    package = lib.mkOption {
      type = lib.types.package;
      default = pkgs.callPackage ./package.nix { };
      description = "The sitrep to run.";
    };

    name = lib.mkOption {
      type = lib.types.nullOr lib.types.str;
      default = if hostName == "" then null else hostName;
      description = "What this machine is called when it joins. With null, sitrep takes the hostname.";
    };

    settings = lib.mkOption {
      type = (pkgs.formats.toml { }).type;
      default = { };
      example = { color = "#3b82f6"; labels.team = "web"; };
      description = "The rest of sitrep's config.toml.";
    };

    harnesses = lib.mkOption {
      type = lib.types.listOf (lib.types.enum [ "claude" "codex" "gemini" "pi" "opencode" ]);
      default = [ ];
      description = "The harnesses to set up. With none, those that are installed.";
    };

    extraPath = lib.mkOption {
      type = lib.types.listOf lib.types.str;
      default = [ ];
      description = "More directories in which to look for harnesses and tmux.";
    };
  };

  config = lib.mkIf cfg.enable {
    home.packages = [ cfg.package ];
    xdg.configFile."sitrep/config.toml".source = configFile;

    systemd.user.services.sitrep-agent = {
      Unit = {
        Description = "sitrep agent";
        # It exits until the machine has joined, and so starts soon after that.
        StartLimitIntervalSec = 0;
        X-Restart-Triggers = [ "${configFile}" ];
      };
      Service = {
        ExecStart = "${program} agent";
        Environment = map builtins.toJSON ([ "PATH=${path}" ] ++ environment);
        # Sessions that the agent has launched outlive it.
        KillMode = "process";
        Restart = "always";
        RestartSec = 10;
        LimitNOFILE = 65536;
      };
      Install.WantedBy = [ "default.target" ];
    };

    # Harnesses write to their own settings, so those are edited in place and not made links into the store.
    home.activation.sitrep = lib.hm.dag.entryAfter [ "installPackages" "linkGeneration" ] ''
      run ${setup} || warnEcho "sitrep setup left something out; see above."
    '';
  };
}
