prostatecad_module()
