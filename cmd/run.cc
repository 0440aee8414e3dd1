#include <new>

#include "base/messages.h"
#include "base/output.h"
#include "commands.h"

namespace ptscript::cmd {

int run(const std::function<int(const Arguments&)>& command, const Arguments& arguments) {
  prepare_output();
  try {
    return command(arguments);
  } catch (const Done&) {
    return 0;
  } catch (const OutputClosed&) {
    return 0;
  } catch (const std::bad_alloc&) {
    write_note("out of memory");
  } catch (const std::exception& error) {
    write_note(error.what());
  }
  return kTrouble;
}

}  // namespace ptscript::cmd
