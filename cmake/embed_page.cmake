# cmake -DPAGE=folder -DOUTPUT=file.c -P embed_page.cmake
# Joins the page's files into one C array. The page's policy allows only that style and script.

# In the order in which they run. They share one scope.
set(scripts format dom tip findings waits heat timeline_data timeline_draw timeline losses flames
            bandwidth overlap main)

function(base64_of_sha256 variable text)
  set(digits "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/")
  string(SHA256 hex "${text}")
  set(result "")
  foreach(at RANGE 0 63 3)
    string(SUBSTRING "${hex}00" ${at} 3 triple)
    foreach(sextet "0x${triple} / 64" "0x${triple} % 64")
      math(EXPR place "${sextet}")
      string(SUBSTRING ${digits} ${place} 1 digit)
      string(APPEND result ${digit})
    endforeach()
  endforeach()
  string(SUBSTRING ${result} 0 43 result)
  set(${variable} "${result}=" PARENT_SCOPE)
endfunction()

file(READ ${PAGE}/page.css STYLE)
foreach(name ${scripts})
  file(READ ${PAGE}/${name}.js text)
  string(APPEND SCRIPT "${text}")
endforeach()
base64_of_sha256(STYLE_HASH "${STYLE}")
base64_of_sha256(SCRIPT_HASH "${SCRIPT}")

file(READ ${PAGE}/page.html html)
string(CONFIGURE "${html}" html @ONLY)
file(WRITE ${OUTPUT}.html "${html}")
file(READ ${OUTPUT}.html bytes HEX)
string(REGEX REPLACE "(................................)" "\\1\n" bytes ${bytes})
string(REGEX REPLACE "([0-9a-f][0-9a-f])" "0x\\1," bytes "${bytes}")
file(WRITE ${OUTPUT} "const unsigned char rs_page_template[] = {\n${bytes}0 };\n")
