cmake_minimum_required(VERSION 3.20.6...3.28)

project(ProstateCAD)

# The project's address stands once, in the Extensions Index entry.
file(READ ProstateCAD.json entry)
string(JSON EXTENSION_HOMEPAGE GET "${entry}" scm_url)
string(JSON revision GET "${entry}" scm_revision)
string(REPLACE "//github.com/" "//raw.githubusercontent.com/" files "${EXTENSION_HOMEPAGE}/${revision}")

set(EXTENSION_CONTRIBUTORS "The ProstateCAD developers")
set(EXTENSION_DESCRIPTION "Prostate MRI and PET research: DCE maps, lesion measurements, and validated models from your own cohort. Not for clinical decisions.")
set(EXTENSION_ICONURL "${files}/ProstateCAD.png")
set(EXTENSION_SCREENSHOTURLS "${files}/docs/images/slicer-dce-slice.png ${files}/docs/images/slicer-dce-panel.png")
set(EXTENSION_DEPENDS "NA")

find_package(Slicer REQUIRED)
include(${Slicer_USE_FILE})

# Ships FILES and all that matches the patterns in FOLDERS, since Slicer ships only what it is handed.
function(prostatecad_ship name)
  cmake_parse_arguments(SHIP "" "" "FOLDERS;FILES" ${ARGN})
  file(GLOB_RECURSE resources RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" CONFIGURE_DEPENDS ${SHIP_FOLDERS})
  list(FILTER resources EXCLUDE REGEX "(^|/)(\\.|__pycache__/|CMakeLists\\.txt$)")
  set(scripts ${resources})
  list(FILTER scripts INCLUDE REGEX "\\.py$")
  list(FILTER resources EXCLUDE REGEX "\\.py$")
  slicerMacroBuildScriptedModule(NAME ${name} SCRIPTS ${scripts} RESOURCES ${resources} ${SHIP_FILES})
endfunction()

# All that a module's own CMakeLists.txt has to call.
function(prostatecad_module)
  get_filename_component(name "${CMAKE_CURRENT_SOURCE_DIR}" NAME)
  prostatecad_ship(${name} FOLDERS *)
  if(BUILD_TESTING)
    slicer_add_python_unittest(SCRIPT ${name}.py)
  endif()
endfunction()

# The worker takes its list of packages from pyproject.toml.
prostatecad_ship(ProstateCADLib FOLDERS ProstateCADLib/* prostatecad/* FILES pyproject.toml)

file(GLOB modules CONFIGURE_DEPENDS "Prostate*/CMakeLists.txt")
foreach(module IN LISTS modules)
  get_filename_component(folder "${module}" DIRECTORY)
  add_subdirectory("${folder}")
endforeach()

include(${Slicer_EXTENSION_GENERATE_CONFIG})
include(${Slicer_EXTENSION_CPACK})
